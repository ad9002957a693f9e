"""Names that models use without importing them, and that mean one thing wherever they do."""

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
