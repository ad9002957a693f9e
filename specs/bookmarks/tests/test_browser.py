from bookmarks.browser import read_export


def test_a_browsers_export(export):
    assert [(draft.url, draft.title, draft.tags) for draft in read_export(export)] == [
        ("https://docs.example.org/sql", "SQL syntax", ["reference", "sql"]),
        ("https://example.org/faq?lang=en", "Q&A", ["reference"]),
        ("https://www.example.com/", "News", []),
        ("https://docs.example.org/sql", "SQL again", []),
    ]


def test_a_title_is_all_the_text_in_its_link():
    html = "<a href='https://a.test'> a <b>bold</b> one </a><a>no URL</a><a href='https://b.test'></a>"
    assert [draft.title for draft in read_export(html)] == ["a bold one", ""]
