"""What is known of one model on one server, and so what goes into a request to it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from orbit.models.base import Request
from orbit.models.dialects import Dialect, Option, in_words, without_patterns

DEFAULT_WINDOW = 16384


@dataclass(frozen=True)
class Window:
    tokens: int
    source: str
    advice: str


@dataclass(frozen=True)
class Profile:
    kind: str
    name: str
    dialect: Dialect
    window: Window
    prefill: bool = False
    joins_indent: bool = False
    """The tokenizer makes one token of a newline and the indentation after it."""
    slots: int = 1
    """How many samples it draws from one reading of a prompt."""
    thinks: bool | None = None
    """None where the server does not tell."""
    may_cut: bool = False
    """The server can shorten a prompt silently, and counts well enough for that to be noticed."""
    unload: Callable[[], object] | None = None
    """Recovers a server that hangs."""
    lacks: frozenset[Option] = frozenset()
    """What the server is known to refuse, and so is never sent."""
    hosted: bool = False
    """Someone else runs the model, so it counts as cloud."""
    provider: str | None = None
    """The hosted API, as in orbit.toml. There, a model that cannot stop thinking refuses the switch."""
    always_thinks: bool = False
    trims_prefill: bool = False
    """The template strips the white space at the end of a prefill."""
    window_once_loaded: Callable[[], Window | None] | None = None
    """For a window that is only assumed until the server has loaded the model."""

    def to_send(self, prefill: str) -> str:
        """Returns the part of a prefill to send. The model writes the rest itself.

        If newline and indentation are one token, a lone newline tells the model that the block is over.
        """
        if self.trims_prefill:
            return prefill.rstrip()
        last_line = prefill.removesuffix("\n").rpartition("\n")[2]
        in_block = last_line.startswith((" ", "\t")) or last_line.endswith(":")
        return prefill.removesuffix("\n") if self.joins_indent and in_block else prefill


def loaded_window(loaded: int, wanted: int | None, advice: str) -> Window:
    """A window fixed when the server loaded the model. The setting can narrow it but not widen it."""
    if wanted and not 0 < loaded <= wanted:
        return Window(wanted, "set by --context-window", "Raise --context-window, up to the server's own.")
    if loaded:
        return Window(loaded, "reported by the server", advice)
    unknown = "Set --context-window to the window that the server loaded."
    return Window(DEFAULT_WINDOW, "assumed, as the server does not tell", unknown)


def chosen_window(trained: int, wanted: int | None) -> Window:
    """A window that ORBIT picks. The default is capped because memory grows with it."""
    if 0 < trained <= (wanted or DEFAULT_WINDOW):
        return Window(trained, "the model's limit", "Choose a model with a longer window, with --model.")
    source = "set by --context-window" if wanted else "ORBIT's default"
    return Window(wanted or DEFAULT_WINDOW, source, "Raise --context-window.")


NO_THINKING = "\n\nAnswer at once, without thinking first. /no_think"
"""For a model that ignored the switch. Qwen's models know the last word as a command."""
SAFE_OUTPUT = 4096
"""An output cap that every model takes."""

_SUSPECTS = (
    Option.SAMPLES,
    *(Option.THINKING, Option.EFFORT, Option.LONG_REPLY, Option.PATTERN, Option.SCHEMA, Option.JSON_MODE),
    *(
        Option.TEMPERATURE,
        Option.STREAM_USAGE,
        Option.PREFILL,
        Option.STREAM,
        Option.SYSTEM,
        Option.MAX_TOKENS,
    ),
)
"""The order in which options are dropped after a refusal that names none: the likeliest cause first."""


@dataclass(frozen=True)
class RequestPolicy:
    profile: Profile
    refused: frozenset[Option]
    thinks_anyway: bool
    """The model thinks whatever it is told, and needs room for that beside its answer."""
    output_limit: int = 0
    """The highest output cap that the server takes; 0 if it has refused none."""

    @property
    def can_prefill(self) -> bool:
        return self.profile.prefill and Option.PREFILL not in self.refused

    @property
    def most_samples(self) -> int:
        """Only a stream counts each sample, and a model that thinks would think for each."""
        is_refused = self.refused & {Option.SAMPLES, Option.STREAM, Option.STREAM_USAGE}
        return self.profile.slots if self.can_prefill and not (is_refused or self.thinks_anyway) else 1

    def without(self, option: Option) -> "RequestPolicy":
        if option is Option.LONG_REPLY:
            return replace(self, output_limit=SAFE_OUTPUT)
        terms = replace(self, refused=self.refused | {option})
        if self.profile.provider and option in (Option.THINKING, Option.EFFORT):
            # One that refuses "off" always thinks, unless it also refuses "a little": then it never does.
            return replace(terms, thinks_anyway=option is Option.THINKING)
        return terms

    def thinking_anyway(self) -> "RequestPolicy":
        return self.without(Option.THINKING) if self.profile.provider else replace(self, thinks_anyway=True)

    def options(self, request: Request) -> set[Option]:
        with_schema = bool(request.schema) and Option.SCHEMA not in self.refused
        needed = {
            Option.PREFILL: bool(request.prefill) and self.profile.prefill,
            Option.SAMPLES: self._samples(request) > 1,
            Option.SYSTEM: bool(request.system),
            Option.EFFORT: self.thinks_anyway and (bool(self.profile.provider) or not request.think),
            Option.LONG_REPLY: False,  # It depends on the cap, which the budget has yet to grant.
            Option.STREAM_USAGE: Option.STREAM not in self.refused,
            Option.PATTERN: with_schema and without_patterns(request.schema) != request.schema,
            Option.SCHEMA: with_schema,
            Option.JSON_MODE: bool(request.schema) and not with_schema,
        }
        return {option for option in Option if needed.get(option, True)} - self.refused

    def _samples(self, request: Request) -> int:
        return min(request.samples, self.most_samples) if request.prefill else 1

    def suspect(self, request: Request, cap: int) -> Option | None:
        """Returns the next option to drop from a refused request, of those that change what is sent."""
        options, body = self.options(request), self.profile.dialect.body
        used = {option for option in options if body(request, options - {option}) != body(request, options)}
        used |= {Option.LONG_REPLY} if cap > SAFE_OUTPUT else set()
        return next((option for option in _SUSPECTS if option in used), None)

    def worded(self, request: Request) -> Request:
        """Returns the request with what the server cannot be told in fields said in the prompt instead."""
        user, options = request.user, self.options(request)
        if Option.PREFILL not in options:
            user += request.instead_of_prefill
        if request.schema and Option.SCHEMA not in options:
            user += in_words(request.schema)
        if self.thinks_anyway and not (request.think or self.profile.always_thinks):
            user += NO_THINKING
        prefill = request.prefill if Option.PREFILL in options else ""
        return replace(request, user=user, prefill=prefill, samples=self._samples(request))


ROOM = 4096
LEAST_ROOM = 512
"""With less room than this in the budget, the model is not asked to think."""
UNCAPPED_ROOM = 8192


@dataclass
class Thinking:
    beyond_cap: int = 0
    """What is reserved on top of the output cap, for a model whose thinking the cap leaves out."""
    longest: int = 0
    """Of the thoughts that were not asked for."""
    has_answered: bool = False
    """The latest such thought led to an answer."""

    def room(self, *, hosted: bool) -> int:
        """Returns the tokens to add to the cap. A paid model gets more, so as not to fail twice."""
        if self.beyond_cap:
            return 0
        return max(ROOM, 2 * self.longest) if hosted else ROOM

    def needed(self, room: int) -> int:
        """Returns the part of `room` that a model which cannot stop thinking needs to reach its answer."""
        return min(room, max(2 * LEAST_ROOM, 2 * self.longest)) if self.has_answered else room

    def thought_unasked(self, tokens: int, *, answered: bool) -> None:
        self.longest, self.has_answered = max(self.longest, tokens), answered

    def passed_cap(self, tokens: int) -> None:
        self.beyond_cap = max(self.beyond_cap, tokens * 3 // 2)
