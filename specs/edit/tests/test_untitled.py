"""What the spec asks for. These fail until it is built."""

from blog.slugs import slugify


def test_an_empty_title():
    assert slugify("") == "untitled"


def test_a_title_of_signs_alone():
    assert slugify("?!") == "untitled"
