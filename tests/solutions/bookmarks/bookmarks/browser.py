"""Read the HTML file that browsers export their bookmarks to."""

from collections.abc import Iterator
from html.parser import HTMLParser

from pydantic import ValidationError

from .models import Draft


class _Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.links: list[tuple[dict[str, str | None], str]] = []
        self.attributes: dict[str, str | None] = {}
        self.text = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a":
            self.attributes, self.text = dict(attrs), ""

    def handle_data(self, data: str) -> None:
        self.text += data

    def handle_endtag(self, tag: str) -> None:
        if tag == "a":
            self.links.append((self.attributes, self.text))


def read_export(html: str) -> Iterator[Draft]:
    """Yield a Draft for each <A> element in order, duplicates included.

    HREF is the URL, the optional TAGS is a comma-separated list, and all the text inside the element,
    stripped, is the title. Names of elements and attributes may be in any case, and entities are decoded.
    Skip a link that has no HREF or that Draft rejects.

    >>> list(read_export('<DT><A HREF="https://example.org" TAGS="b,a">Q&amp;A</A>'))
    [Draft(url='https://example.org/', title='Q&A', tags=['a', 'b'])]
    """
    parser = _Links()
    parser.feed(html)
    for attributes, text in parser.links:
        tags = (attributes.get("tags") or "").split(",")
        try:
            draft = Draft(url=attributes.get("href"), title=text.strip(), tags=tags)
        except ValidationError:
            continue
        yield draft
