"""Where a project's Python files sit on `sys.path`, and what they are called there."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import PurePosixPath


def import_roots(paths: Collection[str]) -> tuple[str, ...]:
    src_layout = "src/__init__.py" not in paths and any(
        path.startswith("src/") and path.endswith(".py") for path in paths
    )
    return ("src", ".") if src_layout else (".",)


def module_names(paths: Iterable[str], roots: tuple[str, ...]) -> dict[str, str]:
    names = {}
    for path in paths:
        parts = PurePosixPath(path.removesuffix(".py")).parts
        parts = parts[1:] if parts[0] in roots and len(parts) > 1 else parts
        parts = parts[:-1] if parts[-1] == "__init__" else parts
        if path.endswith(".py") and parts and all(part.isidentifier() for part in parts):
            names[path] = ".".join(parts)
    return names


def imported_files(imports: Iterable[str], by_module: Mapping[str, str]) -> list[str]:
    """The project's files that these dotted names come from: for each, the longest prefix that is one."""
    files = []
    for name in sorted(imports):
        while name and name not in by_module:
            name = name.rpartition(".")[0]
        if name:
            files.append(by_module[name])
    return files
