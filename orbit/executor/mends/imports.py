"""Imports that are missing or misspelt, and definitions that should have been imports."""

import ast
import datetime
import sys
from collections import defaultdict

from orbit.executor.mends.base import Draft, Target
from orbit.executor.mends.source import definitions, global_names, line_range, replace_statements, tree_of
from orbit.languages.python.source import Definition, Function

_MEMBERS = {
    "abc": "ABC ABCMeta abstractmethod",
    "argparse": "ArgumentParser",
    "base64": "b64decode b64encode urlsafe_b64decode urlsafe_b64encode",
    "bisect": "bisect bisect_left bisect_right insort",
    "collections": "ChainMap Counter OrderedDict defaultdict deque namedtuple",
    "collections.abc": "AsyncGenerator AsyncIterable AsyncIterator Awaitable Callable Collection Generator "
    "Hashable Iterable Iterator Mapping MutableMapping MutableSequence MutableSet Sequence Sized",
    "contextlib": "ExitStack asynccontextmanager contextmanager nullcontext redirect_stdout suppress",
    "copy": "copy deepcopy",
    "csv": "DictReader DictWriter",
    "dataclasses": "asdict astuple dataclass field is_dataclass",
    "datetime": "date datetime timedelta timezone",
    "decimal": "ROUND_DOWN ROUND_HALF_EVEN ROUND_HALF_UP ROUND_UP Decimal InvalidOperation",
    "difflib": "SequenceMatcher get_close_matches",
    "enum": "Enum IntEnum IntFlag StrEnum auto",
    "fnmatch": "fnmatch",
    "fractions": "Fraction",
    "functools": "cached_property cmp_to_key lru_cache partial reduce singledispatch total_ordering wraps",
    "glob": "glob",
    "hashlib": "md5 sha1 sha256 sha512",
    "heapq": "heapify heappop heappush heappushpop heapreplace nlargest nsmallest",
    "io": "BytesIO StringIO",
    "itertools": "accumulate chain combinations combinations_with_replacement cycle dropwhile groupby islice "
    "pairwise permutations product starmap takewhile zip_longest",
    "json": "JSONDecodeError",
    "math": "acos asin atan atan2 ceil comb cos degrees exp fabs factorial floor fsum gcd hypot inf isclose "
    "isfinite isinf isnan isqrt lcm log10 log2 pi prod radians sin sqrt tan",
    "operator": "attrgetter itemgetter",
    "pathlib": "Path PurePath PurePosixPath",
    "pprint": "pformat pprint",
    "random": "randint random randrange shuffle",
    "statistics": "fmean mean median pstdev stdev",
    "string": "ascii_letters ascii_lowercase ascii_uppercase punctuation",
    "tempfile": "NamedTemporaryFile TemporaryDirectory",
    "textwrap": "dedent",
    "time": "monotonic perf_counter sleep time",
    "types": "MappingProxyType SimpleNamespace",
    "typing": "Annotated Any ClassVar DefaultDict Deque Dict Final FrozenSet Generic List Literal NamedTuple "
    "NoReturn Optional Protocol Self Set TextIO Tuple Type TypedDict TypeVar Union cast overload",
    "urllib.parse": "parse_qs parse_qsl urlencode urljoin urlparse urlsplit urlunparse",
    "uuid": "UUID uuid4",
    "zoneinfo": "ZoneInfo",
}

HOMES = {name: module for module, names in _MEMBERS.items() for name in names.split()}

ALIASES = {
    "ET": "xml.etree.ElementTree",
    "np": "numpy",
    "nx": "networkx",
    "pd": "pandas",
    "plt": "matplotlib.pyplot",
}

SUBMODULES = frozenset(
    {
        "collections.abc",
        "concurrent.futures",
        "email.message",
        "email.utils",
        "html.parser",
        "http.client",
        "http.server",
        "importlib.metadata",
        "importlib.resources",
        "importlib.util",
        "logging.config",
        "logging.handlers",
        "unittest.mock",
        "urllib.error",
        "urllib.parse",
        "urllib.request",
        "xml.dom.minidom",
        "xml.etree.ElementTree",
    }
)
"""Importing their package alone does not load these."""

NOT_MODULES = frozenset({"antigravity", "code", "numbers", "parser", "symbol", "test", "this", "token"})
"""In the standard library, but far more often a variable that the model forgot to define."""


def add_missing_imports(draft: Draft, target: Target) -> Draft:
    missing = global_names(draft.code)[1] - target.bound - target.unbound - draft.lost
    if not missing or "*" in _imported(draft.tree) | _imported(target.tree):
        return draft
    paths = _attribute_paths(draft.tree)
    lines = [line for name in sorted(missing) for line in _imports_for(name, paths[name], target)]
    if not lines:
        return draft
    source = draft.code.split("\n")
    at = _end_of_preamble(draft.tree)
    return draft.mended("\n".join([*source[:at], *lines, *source[at:]]), *(f"added `{x}`" for x in lines))


def _imported(tree: ast.Module) -> set[str]:
    return {node.name for node in ast.walk(tree) if isinstance(node, ast.alias)}


def _attribute_paths(tree: ast.Module) -> defaultdict[str, set[str]]:
    """For `a.b.c`, the name `a` has the paths `a.b` and `a.b.c`."""
    paths = defaultdict(set)
    for node in ast.walk(tree):
        parts: list[str] = []
        while isinstance(node, ast.Attribute):
            parts.insert(0, node.attr)
            node = node.value
        if parts and isinstance(node, ast.Name):
            paths[node.id].add(".".join([node.id, *parts]))
    return paths


def _end_of_preamble(tree: ast.Module) -> int:
    """The line after the docstring and the `__future__` imports, which must stay first."""
    preamble = tree.body[: ast.get_docstring(tree) is not None]
    preamble += [n for n in tree.body if isinstance(n, ast.ImportFrom) and n.module == "__future__"]
    return (preamble[-1].end_lineno or 0) if preamble else 0


def _imports_for(name: str, paths: set[str], target: Target) -> list[str]:
    around = target.around
    installed = (sys.stdlib_module_names - NOT_MODULES) | around.packages
    attributes = {path.split(".")[1] for path in paths}
    if providers := target.providers(name):
        if not (paths and name in installed):
            return [f"from {providers[0]} import {name}"] if len(providers) == 1 else []
    elif paths and (planned := [m for m in around.dependencies if m.rpartition(".")[2] == name]):
        return [_import_module(planned[0], name)] if len(planned) == 1 else []
    if planned := sorted(paths & around.modules.keys()):
        return [f"import {module}" for module in planned]
    if name == "datetime" and not attributes & set(datetime.__all__):
        return ["from datetime import datetime"]
    if paths and name in installed:
        return [f"import {module}" for module in sorted(paths & SUBMODULES) or [name]]
    if paths and ALIASES.get(name, "").partition(".")[0] in installed:
        return [f"import {ALIASES[name]} as {name}"]
    return [f"from {HOMES[name]} import {name}"] if name in HOMES else []


def _import_module(module: str, alias: str) -> str:
    package, _, name = module.rpartition(".")
    suffix = "" if alias == name else f" as {alias}"
    return f"from {package} import {name}{suffix}" if package else f"import {name}{suffix}"


def correct_module_paths(draft: Draft, target: Target) -> Draft:
    """`from money import x` or `from src.ledger.money import x`, where the plan has `ledger.money`."""
    nodes = list(ast.walk(draft.tree))
    optional = {child for node in nodes if isinstance(node, ast.Try) for child in ast.walk(node)}
    lines = draft.code.split("\n")
    changes = [
        (node, corrected)
        for node in nodes
        if isinstance(node, ast.Import | ast.ImportFrom)
        and node not in optional
        and ast.unparse(node) not in target.imports
        and (corrected := _corrected(node, target))
        and _has_its_lines(node, lines)
    ]
    notes = [f"corrected an import to `{corrected}`" for _, corrected in changes]
    return draft.mended(replace_statements(draft.code, changes), *notes)


def _has_its_lines(node: ast.stmt, lines: list[str]) -> bool:
    own = lines[line_range(node)]
    return not own[0][: node.col_offset].strip(" ") and not any(";" in line for line in own)


def _corrected(node: ast.Import | ast.ImportFrom, target: Target) -> str:
    if isinstance(node, ast.Import):
        (first, *others), alias = node.names, node.names[0].asname or node.names[0].name
        module = "" if others or "." in alias else _meant(first.name, set(), target)
        return module and _import_module(module, alias)
    written = node.module or ""
    if node.level and "/" in target.document.path:
        return ""
    module = _meant(written, {alias.name for alias in node.names} - {"*"}, target, bool(node.level))
    return module and f"from {module} import {', '.join(map(ast.unparse, node.names))}"


def _meant(written: str, names: set[str], target: Target, relative: bool = False) -> str:
    """The one planned module that a path which leads nowhere can stand for."""
    modules = target.around.modules
    exists = written.partition(".")[0] in sys.stdlib_module_names | target.around.packages or any(
        f"{module}.".startswith(f"{written}.") for module in modules
    )
    if exists and not relative:
        return ""
    found = [
        module
        for module in modules
        if module.rpartition(".")[2] == written.rpartition(".")[2] and not target.is_own_module(module)
        for defined in [modules[module]]
        if (defined is None or all(name in defined or f"{module}.{name}" in modules for name in names))
    ]
    found = [module for module in found if module in target.around.dependencies] or found
    return found[0] if len(found) == 1 else ""


def import_redefined(draft: Draft, target: Target) -> Draft:
    """A copy of a dependency's class is another class, and a copy of its function was never tested."""
    own = target.bound | target.exports | {"main"}
    copies = [
        node
        for node in draft.tree.body
        if isinstance(node, Definition)
        and node.name not in own
        and not node.name.startswith("_")
        and len(target.providers(node.name)) == 1
        and _is_copy(node, target.around.sources.get(target.providers(node.name)[0], ""))
    ]
    if not copies:
        return draft
    # A definition that sits beside a use of the original wraps or extends it.
    paths = [path for paths in _attribute_paths(draft.tree).values() for path in paths]
    originals = {path.rpartition(".")[2] for path in paths if not path.startswith(("self.", "cls."))} | {
        node.name for node in ast.walk(draft.tree) if isinstance(node, ast.alias) and node.asname
    }
    changes = [
        (node, f"from {target.providers(node.name)[0]} import {node.name}")
        for node in copies
        if node.name not in originals
    ]
    notes = [f"replaced a copy of `{node.name}` with `{line}`" for node, line in changes]
    return draft.mended(replace_statements(draft.code, changes), *notes)


def _is_copy(node: Definition, source: str) -> bool:
    """A function with other parameters only shares its name with the dependency's, as a `parse` may."""
    original = dict(definitions(tree_of(source))).get(node.name)
    if not (isinstance(node, Function) and isinstance(original, Function)):
        return True
    first, second = (function.args for function in (node, original))
    return len(first.posonlyargs + first.args) == len(second.posonlyargs + second.args)
