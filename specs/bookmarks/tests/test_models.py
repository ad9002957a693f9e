import pytest
from pydantic import ValidationError

from bookmarks.models import Bookmark, Draft


def test_a_draft_is_normalized():
    draft = Draft(url="https://A.test", tags=["B", "a"])
    assert (draft.url, draft.tags) == ("https://a.test/", ["a", "b"])


def test_the_limit_on_tags_counts_distinct_tags():
    assert len(Draft(url="https://a.test", tags=list("abcdefghijABC")).tags) == 10
    with pytest.raises(ValidationError):
        Draft(url="https://a.test", tags=list("abcdefghijk"))


@pytest.mark.parametrize("host", ["web.test", "awww.test"])
def test_the_site_loses_only_a_leading_www(host):
    assert Bookmark(id=1, url=f"https://{host}").site == host
    assert Bookmark(id=1, url=f"https://www.{host}:81").site == host
