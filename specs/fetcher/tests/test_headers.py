import pytest

from fetcher.headers import lifetime, retry_after


def test_retry_after_reads_whole_seconds():
    assert (retry_after(" 7 "), retry_after("0")) == (7, 0)


@pytest.mark.parametrize("value", [None, "", "-1", "1.5", "inf", "Wed, 21 Oct 2026 07:28:00 GMT"])
def test_retry_after_ignores_anything_else(value):
    assert retry_after(value) is None


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("Private,MAX-AGE=5 , immutable", 5),
        ("s-maxage=9, max-age=5", 5),
        ("max-age=5, no-cache", 0),
        ("no-cache, max-age=5, No-Store", None),
        ("max-age=soon", 0),
        ("max-age=-5", 0),
        ("", 0),
    ],
)
def test_lifetime(header, seconds):
    assert lifetime(header) == seconds
