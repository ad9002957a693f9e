from datetime import date

from blog.posts import address
from blog.slugs import slugify


def test_words_are_joined_by_hyphens():
    assert slugify("Hello, World!") == "hello-world"


def test_a_long_title_is_cut():
    assert slugify("a b c d e f g h") == "a-b-c-d-e-f"


def test_a_second_post_of_one_title_is_numbered():
    assert address("News", date(2026, 3, 1), {"news"}) == "/2026/03/news-2"
