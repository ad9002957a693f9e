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
    parts = urlsplit(url.strip())
    if parts.scheme not in {"http", "https"} or not parts.hostname or "@" in parts.netloc:
        raise ValueError("expected an http or https URL with a host and no credentials")
    query = "&".join(pair for pair in parts.query.split("&") if not pair.startswith("utm_"))
    return urlunsplit((parts.scheme, parts.netloc.lower(), parts.path or "/", query, ""))


def normalize_tags(tags: Iterable[str]) -> list[str]:
    """Strip and lower-case each tag, and replace each run of whitespace in it with one hyphen.

    The result is sorted, with no empty tag and no duplicate.

    >>> normalize_tags(["Web", " machine  learning ", "web", " "])
    ['machine-learning', 'web']
    """
    return sorted({re.sub(r"\s+", "-", tag.strip().lower()) for tag in tags} - {""})
