"""Reads a spec file into a `Spec`, or says where it is wrong."""

from collections import Counter
from pathlib import Path

import jsonyx
import jsonyx.allow
from pydantic import ValidationError

from orbit.errors import UsageError
from orbit.spec.schema import SPEC_VERSION, Spec
from orbit.validation import explain, refusal

MAX_BYTES = 32_000_000


def load_spec(path: Path) -> Spec:
    data = _parse(path)
    version = data.get("spec_version") if isinstance(data, dict) else None
    if isinstance(version, int) and version > SPEC_VERSION:
        problem = f"spec_version: this ORBIT reads version {SPEC_VERSION}, not {version}. Upgrade ORBIT."
        raise refusal(path, [problem])
    try:
        return Spec.model_validate(data)
    except ValidationError as error:
        raise refusal(path, explain(error, Spec)) from None


def _parse(path: Path) -> object:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(
                f'it is over {MAX_BYTES // 10**6} MB. Move interfaces out with "interface_file".'
            )
        allow = jsonyx.allow.COMMENTS | jsonyx.allow.TRAILING_COMMA
        return jsonyx.read(path, allow=allow, hooks={"object": _without_duplicates})
    except OSError as error:
        raise UsageError(f"Cannot read the spec {path}: {error.strerror}. Name a spec.json file.") from None
    except SyntaxError as error:
        place = f"line {error.lineno}, column {error.offset}"
        problem = f"{place}: {error.msg}. Mend the JSON there, and save the file as UTF-8."
    except RecursionError:
        problem = "it is nested too deeply to be a spec. Check its brackets."
    except ValueError as error:
        problem = str(error)
    raise refusal(path, [problem])


def _without_duplicates(pairs: list[tuple[str, object]]) -> dict[str, object]:
    data = dict(pairs)
    if len(data) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        where = f'the entry for "{data["path"]}"' if "path" in data else "one object"
        raise ValueError(f'duplicate key "{key}" in {where}. Keep one.')
    return data
