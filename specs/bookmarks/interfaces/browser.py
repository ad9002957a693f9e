"""Read the HTML file that browsers export their bookmarks to."""

from collections.abc import Iterator
from html.parser import HTMLParser

from pydantic import ValidationError

from .models import Draft


def read_export(html: str) -> Iterator[Draft]:
    """Yield a Draft for each <A> element in order, duplicates included.

    HREF is the URL, the optional TAGS is a comma-separated list, and all the text inside the element,
    stripped, is the title. Names of elements and attributes may be in any case, and entities are decoded.
    Skip a link that has no HREF or that Draft rejects.

    >>> list(read_export('<DT><A HREF="https://example.org" TAGS="b,a">Q&amp;A</A>'))
    [Draft(url='https://example.org/', title='Q&A', tags=['a', 'b'])]
    """
    ...
