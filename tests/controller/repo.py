"""A small project that exists, with a test that asks for a change."""

import json

from tests.support.server import MODEL

MONEY = """\
# Amounts are whole cents.


def parse(text):
    return int( text )  # odd spacing stays


def show(cents):
    return '%d.%02d' % divmod(cents, 100)


def double(cents):
    return cents * 2
"""
OLD_TESTS = """
from shop.money import double, parse, show

def test_parse():
    assert parse("5") == 5

def test_show():
    assert show(150) == "1.50"

def test_double():
    assert double(2) == 4
"""
NEW_TEST = "from shop.money import show\n\ndef test_negative():\n    assert show(-150) == '-1.50'\n"
SIGNED = "def show(cents):\n    return '-' * (cents < 0) + '%d.%02d' % divmod(abs(cents), 100)\n"
ALWAYS_SIGNED = "def show(cents):\n    return '-%d.%02d' % divmod(abs(cents), 100)\n"
CHANGED = MONEY.replace("def show(cents):\n    return '%d.%02d' % divmod(cents, 100)\n", SIGNED)


def stock_repo(project):
    project.write("shop/__init__.py", "")
    project.write("shop/money.py", MONEY)
    project.write("tests/test_money.py", OLD_TESTS)
    project.write("tests/test_negative.py", NEW_TEST)
    project.spec |= {"base": ".", "tests": ["tests"]}
    ask(project, SIGNED, edit=["show"])
    return project


def ask(repo, reply, tests=("tests/test_negative.py",), purpose="Put a minus before a debt.", **fields):
    repo.add("shop/money.py", None, reply, purpose=purpose, tests=list(tests), **fields)


def build(repo, *flags):
    repo.write("spec.json", json.dumps(repo.spec))
    return repo.orbit("build", "spec.json", "--base-url", repo.server.url, "--model", MODEL, "--json", *flags)


def money(repo):
    return (repo.folder / "shop/money.py").read_bytes().decode()
