"""A small project that many tests build: `cart` imports `price`, and `label` stands alone."""

PRICE = '''
def double(cents: int) -> int:
    """Twice the amount.

    >>> double(2)
    4
    """
    ...


def halve(cents: int) -> int:
    """Half the amount.

    >>> halve(8)
    4
    """
    ...
'''
DOUBLE = "def double(cents):\n    return cents * 2\n"
HALVE = "def halve(cents):\n    return cents // 2\n"
WRONG_HALVE = "def halve(cents):\n    return cents // 3\n"
LUCKY_DOUBLE = "def double(cents):\n    return cents * cents\n"

CART = '''
from shop.price import double


def total(prices: list[int]) -> int:
    """Two of everything."""
    ...
'''
TOTAL = "def total(prices):\n    return sum(double(price) for price in prices)\n"
CART_TEST = """
from shop.cart import total

def test_total():
    assert total([3, 4]) == 14
"""

LABEL = '''
def label(name: str) -> str:
    """
    >>> label("tea")
    'TEA'
    """
    ...
'''
UPPER = "def label(name):\n    return name.upper()\n"


def stock(project, price=DOUBLE + HALVE, cart=TOTAL, label=UPPER):
    project.add("shop/label.py", LABEL, label)
    project.add("shop/cart.py", CART, cart, CART_TEST)
    project.add("shop/price.py", PRICE, price)
    return project
