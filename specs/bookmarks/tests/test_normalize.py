import pytest

from bookmarks.normalize import normalize_tags, normalize_url


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("http://A.test:8080/Docs/ ", "http://a.test:8080/Docs/"),
        ("https://a.test#top", "https://a.test/"),
        ("https://a.test/@me?utm_source=x&utm_medium=y", "https://a.test/@me"),
        ("https://a.test/?z=utm_1&utm_id=2&flag&a=B+c%2F", "https://a.test/?z=utm_1&flag&a=B+c%2F"),
    ],
)
def test_a_url_has_one_spelling(url, expected):
    assert normalize_url(url) == expected


@pytest.mark.parametrize("url", ["", "a.test", "ftp://a.test", "https://:80/", "https://me:pw@a.test"])
def test_a_url_that_is_no_public_web_page_is_refused(url):
    with pytest.raises(ValueError):
        normalize_url(url)


def test_tags_are_compared_once_normalized():
    assert normalize_tags(iter(["To\t Do", "to-do", "", "C++", "api"])) == ["api", "c++", "to-do"]
