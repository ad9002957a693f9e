"""A reply's JSON Schema, for servers that take only part of it or none."""

import json
from collections.abc import Mapping
from typing import Any


def without_patterns(schema: Any) -> Any:
    """A property that is itself named `pattern` holds a schema and not a string, and stays."""
    if isinstance(schema, Mapping):
        kept = (item for item in schema.items() if not (item[0] == "pattern" and isinstance(item[1], str)))
        return {key: without_patterns(value) for key, value in kept}
    return [without_patterns(item) for item in schema] if isinstance(schema, list) else schema


def in_words(schema: Mapping[str, object]) -> str:
    """For the end of a prompt. JSON mode also insists on the word JSON being there."""
    compact = json.dumps(schema, separators=(",", ":"), ensure_ascii=False)
    return f"\n\nReply with JSON alone, fitting this JSON Schema:\n{compact}"
