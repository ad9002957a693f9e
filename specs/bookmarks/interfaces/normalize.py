"""One spelling for each URL and tag, so that duplicates can be found."""

import re
from collections.abc import Iterable
from urllib.parse import urlsplit, urlunsplit


def normalize_url(url: str) -> str:
    """Strip surrounding spaces, lower-case the scheme and host, and turn an empty path into "/".

    Drop the fragment, and every query parameter whose name starts with "utm_". Keep the other parameters in
    order and exactly as written. Raise ValueError unless the scheme is http or https, there is a host, and
    there is no user name or password.

    >>> normalize_url(" HTTPS://Example.org?utm_source=feed&q=a%20b#top ")
    'https://example.org/?q=a%20b'
    """
    ...


def normalize_tags(tags: Iterable[str]) -> list[str]:
    """Strip and lower-case each tag, and replace each run of whitespace in it with one hyphen.

    The result is sorted, with no empty tag and no duplicate.

    >>> normalize_tags(["Web", " machine  learning ", "web", " "])
    ['machine-learning', 'web']
    """
    ...
