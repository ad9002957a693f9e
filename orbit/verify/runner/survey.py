"""A script that prints, as JSON, what the interpreter that runs it has installed. It imports none of it."""

from __future__ import annotations

import json
import os
import platform
import site
import sys
import sysconfig
from importlib import metadata
from pathlib import PurePath

_SUFFIXES = (".py", ".so", ".pyd")


def _import_names(distribution: metadata.Distribution) -> list[str]:
    names = set((distribution.read_text("top_level.txt") or "").split())
    for file in distribution.files or ():
        if file.suffix in _SUFFIXES:
            names.add(file.parts[0] if len(file.parts) > 1 else file.name.partition(".")[0])
        elif file.suffix == ".pth" and len(file.parts) == 1:  # an editable install lists no modules
            for folder in filter(os.path.isdir, file.read_text().splitlines()):
                names.update(PurePath(name).stem for name in os.listdir(folder) if _is_code(folder, name))  # noqa: PTH208
    return sorted(name for name in names if name.isidentifier() and not name.startswith("__"))


def _is_code(folder: str, name: str) -> bool:
    return name.endswith(".py") or os.access(PurePath(folder, name, "__init__.py"), os.R_OK)


def _describe(distribution: metadata.Distribution) -> dict[str, object]:
    return {
        "name": distribution.metadata["Name"],
        "version": distribution.version,
        "requires": distribution.requires or [],
        "imports": _import_names(distribution),
        "plugins": {
            entry.name: entry.value for entry in distribution.entry_points if entry.group == "pytest11"
        },
    }


def _editable() -> list[str]:
    """A .pth file adds a folder to `sys.path`, or loads a finder of setuptools with a table of packages."""
    own = (os.path.join(sys.prefix, "lib"), os.path.join(sys.base_prefix, "lib"), *site.getsitepackages())  # noqa: PTH118
    folders = [entry for entry in sys.path if entry and not entry.startswith(own)]
    for name, module in sys.modules.items():
        if name.startswith("__editable__"):
            for package, place in getattr(module, "MAPPING", {}).items():
                folders.append(str(PurePath(place).parents[package.count(".")]))
    return list(dict.fromkeys(folders))


if __name__ == "__main__":
    survey = {
        "version": platform.python_version(),
        "prefixes": [sys.prefix, sys.base_prefix],
        "libraries": [
            sysconfig.get_path("stdlib"),
            sysconfig.get_path("platstdlib"),
            *site.getsitepackages(),
        ],
        "editable": _editable(),
        "distributions": [_describe(each) for each in metadata.distributions() if "Name" in each.metadata],
    }
    print(json.dumps(survey))
