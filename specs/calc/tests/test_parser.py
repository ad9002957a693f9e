import pytest

from calc.errors import ParseError
from calc.nodes import Assign, Binary, Call, Name, Negate, Number
from calc.parser import parse


def bracketed(node):
    match node:
        case Name():
            return node.name
        case Negate():
            return f"(-{bracketed(node.operand)})"
        case Binary():
            return f"({bracketed(node.left)} {node.operator} {bracketed(node.right)})"
        case Call():
            return f"{node.name}[{', '.join(map(bracketed, node.arguments))}]"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("a + b * c", "(a + (b * c))"),
        ("(a + b) * c", "((a + b) * c)"),
        ("a - b + c", "((a - b) + c)"),
        ("a / b % c * d", "(((a / b) % c) * d)"),
        ("a ^ b ^ c", "(a ^ (b ^ c))"),
        ("-a ^ b", "(-(a ^ b))"),
        ("a ^ -b * c", "((a ^ (-b)) * c)"),
        ("a * --b", "(a * (-(-b)))"),
        ("f()", "f[]"),
        ("f(a + b, g(c), d - e)", "f[(a + b), g[c], (d - e)]"),
    ],
)
def test_precedence_and_grouping(line, expected):
    assert bracketed(parse(line)) == expected


def test_nodes_keep_their_positions():
    power = Binary("^", Name("y", 12), Number(2.5, 16), 14)
    product = Binary("*", Negate(Call("f", (), 6), 5), power, 10)
    assert parse(" x = -f() * y ^ 2.5") == Assign("x", product, 1)


@pytest.mark.parametrize(
    ("line", "found", "position"),
    [
        ("", "end of line", 0),
        ("1 +", "end of line", 3),
        ("(1", "end of line", 2),
        ("f(1", "end of line", 3),
        ("f(1,)", "')'", 4),
        ("1 2", "'2'", 2),
        ("+1", "'+'", 0),
        ("1 = 2", "'='", 2),
        ("x = y = 1", "'='", 6),
    ],
)
def test_an_error_names_the_token_that_does_not_fit(line, found, position):
    with pytest.raises(ParseError) as caught:
        parse(line)
    assert (caught.value.message, caught.value.position) == (f"unexpected {found}", position)
