"""Reads JUnit XML, alone in a file or amid other output."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree

from orbit.verify.commands.reading import Case, Reading

# From its first element, which leaves out a DTD and so any entity.
_DOCUMENT = re.compile(
    r"<testsuites\b[^>]*/>|<testsuites\b.*?(?:</testsuites>|\Z)|<testsuite\b.*(?:</testsuite>|\Z)", re.DOTALL
)
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")


def read(text: str) -> Reading | None:
    documents = _DOCUMENT.findall(text)
    if not documents:
        return None
    try:
        root = ElementTree.fromstring(_NOT_XML.sub("", f"<all>{''.join(documents)}</all>"))
    except ElementTree.ParseError as error:
        return Reading([], f"its JUnit report is not whole ({error})")
    return Reading(list(_cases(root, "")))


def _cases(element: ElementTree.Element, suite: str) -> Iterator[Case]:
    for child in element:
        if child.tag != "testcase":
            yield from _cases(child, child.get("name", "") if child.tag == "testsuite" else suite)
            continue
        group, name = child.get("classname", ""), child.get("name", "")
        group = suite if group in ("", "test") else group  # node gives every test that class
        name = f"{group} > {name}" if group and not name.startswith(group) else name
        problem = next((each for each in child if each.tag in ("failure", "error")), None)
        if problem is None:
            yield Case(name, "passed" if child.find("skipped") is None else "skipped")
        else:
            message, body = problem.get("message", ""), (problem.text or "").strip()
            yield Case(name, "failed", body if message[:40] in body else f"{message}\n{body}")
