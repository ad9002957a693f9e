"""The JSON Schema of `spec.json`, for editors. `scripts/write_schema.py` saves it under docs/."""

import json
from typing import Any

from orbit.spec.load import COMMENT_KEY
from orbit.spec.schema import Spec

SCHEMA_FILE = "spec.schema.json"


def spec_schema() -> str:
    """The text of the schema's file."""
    schema = Spec.model_json_schema()
    for model in (schema, *schema["$defs"].values()):
        model["patternProperties"] = {COMMENT_KEY.pattern: {"description": "A comment."}}
        model["properties"] = {
            key: _field(field, optional=key not in model["required"])
            for key, field in model["properties"].items()
        }
    whole = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **schema,
        "title": "ORBIT spec",
        "anyOf": [{"required": ["files"]}, {"required": ["description"]}],
        # VS Code reads these two, and then marks neither as an error.
        "allowComments": True,
        "allowTrailingCommas": True,
    }
    return json.dumps(whole, indent=2) + "\n"


def _field(field: dict[str, Any], *, optional: bool) -> dict[str, Any]:
    """A key that may be left out may also be null."""
    notes = {key: field[key] for key in ("description", "default") if field.get(key) is not None}
    shape = {key: value for key, value in field.items() if key not in ("title", "description", "default")}
    if not optional:
        return notes | shape
    null = {"type": "null"}
    return notes | {"anyOf": [*(each for each in shape.get("anyOf", [shape]) if each != null), null]}
