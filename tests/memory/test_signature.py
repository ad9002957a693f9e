import pytest

from orbit.memory.signature import clues, headline, signature

LOCAL = {"shop", "Cart", "add_item", "total", "index"}


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        ("KeyError: ('tea', 3)", "KeyError: <value>"),
        ("AssertionError: assert [1, 'a'] == ['b']", "AssertionError: assert <value> == <value>"),
        ("AssertionError: the cart of Ann is not empty", "AssertionError"),
        ("DocTestFailure: halve(4): expected 2, got 1", "DocTestFailure: wrong result"),
        (
            "NameError: name 'cents' is not defined. Did you mean: 'c'?",
            "NameError: name <text> is not defined",
        ),
        ("IndexError: list index out of range", "IndexError: list index out of range"),
        (
            "AttributeError: 'Cart' object has no attribute 'lines'",
            "AttributeError: <name> object has no attribute <name>",
        ),
        (
            "ImportError: cannot import name 'vat' from 'shop.tax' (shop/tax.py)",
            "ImportError: cannot import name <name> from <name> (<path>)",
        ),
        (
            "TypeError: Cart.add() missing 2 required arguments: 'a' and 'b'",
            "TypeError: <name>() missing <n> required arguments: <text>",
        ),
        (
            "TypeError: unsupported operand type(s) for /: 'int' and 'Cart'",
            "TypeError: unsupported operand type(s) for /: 'int' and <name>",
        ),
        (
            "ValueError: invalid literal for int() with base 10: '1.5'",
            "ValueError: invalid literal for int() with base <n>: <text>",
        ),
        (
            "OSError: add_item cannot lock C:\\data\\a.db at 0x7f3a",
            "OSError: <name> cannot lock <path> at <n>",
        ),
        ("`total` has no implementation. Write its body.", "<text> has no implementation. Write its body."),
    ],
)
def test_what_is_particular_to_one_program_is_taken_out(error, expected):
    assert signature(error, LOCAL) == expected


@pytest.mark.parametrize(
    "error",
    [
        "AttributeError: module 'numpy' has no attribute 'float'",
        "AttributeError: 'list' object has no attribute 'add_item'",
        "AttributeError: 'DataFrame' object has no attribute 'append'",
        "ImportError: cannot import name 'Mapping' from 'collections'",
        "ModuleNotFoundError: No module named 'yaml'",
        "TypeError: Client.__init__() got an unexpected keyword argument 'proxies'",
        "TypeError: '<' not supported between instances of 'Decimal' and 'date'",
    ],
)
def test_the_names_of_a_library_stay(error):
    assert signature(error, LOCAL) == error


def test_an_unclosed_quote_full_of_backslashes_is_read_through():
    assert signature("ValueError: '" + "\\" * 500).startswith("ValueError: ")


REPORT = """tests/test_a.py:4: in test_a
    assert parse("x")
shop/a.py:9: in parse
    return datetime.strptime(text, FORMAT)
ValueError: time data 'x' does not match format '%Y'"""


def test_the_headline_of_a_report_is_its_exception():
    assert headline(REPORT) == REPORT.splitlines()[-1]
    assert headline(f">>> parse('x')\nExpected:\n1\nIt raised:\n{REPORT}") == REPORT.splitlines()[-1]
    assert headline(">>> parse('x')\nExpected:\n1\nGot:\n2") == signature("DocTestFailure: a: expected 1")


def test_clues_are_the_missing_name_or_else_the_calls_on_the_line_that_raised():
    assert clues(signature(headline(REPORT)), REPORT, "shop/a.py") == {"strptime"}
    assert clues("AttributeError: module 'numpy' has no attribute 'float'", REPORT, "shop/a.py") == {"float"}
    assert not clues("IndexError: list index out of range", REPORT, "shop/a.py")
    assert not clues("AttributeError: 'NoneType' object has no attribute 'name'", REPORT, "shop/a.py")
