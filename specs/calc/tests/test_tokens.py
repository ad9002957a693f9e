import pytest

from calc.errors import ParseError
from calc.tokens import Kind, Token, tokenize


def test_tokens_have_kinds_and_positions():
    assert list(tokenize(" _a1\t-2 ")) == [
        Token(Kind.NAME, "_a1", 1),
        Token(Kind.SYMBOL, "-", 5),
        Token(Kind.NUMBER, "2", 6),
        Token(Kind.END, "", 8),
    ]


@pytest.mark.parametrize("text", ["12", "1.5", "1.", ".5", "2e3", "1.5E-3", "1e+2"])
def test_a_number_is_one_token(text):
    assert list(tokenize(text)) == [Token(Kind.NUMBER, text, 0), Token(Kind.END, "", len(text))]


def test_each_symbol_is_its_own_token():
    assert [token.text for token in tokenize("+-*/%^(),=") if token.kind is Kind.SYMBOL] == list("+-*/%^(),=")


def test_an_empty_line_has_only_an_end():
    assert list(tokenize("")) == [Token(Kind.END, "", 0)]


@pytest.mark.parametrize("character", "$.é")
def test_any_other_character_is_an_error(character):
    with pytest.raises(ParseError) as caught:
        list(tokenize(f"1 + {character}"))
    assert (caught.value.message, caught.value.position) == (f"unexpected '{character}'", 4)
