"""What to put in a request to one server, given what it has refused or ignored so far."""

from dataclasses import replace

from orbit.models.base import Request
from orbit.models.dialects import Option
from orbit.models.profile import Profile
from orbit.models.schemas import in_words, without_patterns

NO_THINKING = "\n\nAnswer at once, without thinking first. /no_think"
"""For a model that ignored the switch. Qwen's models know the last word as a command."""


class Terms:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._refused = set(profile.lacks)
        self.thinks_anyway = False
        """The model thinks whatever it is told, and needs room for that beside its answer."""

    @property
    def can_prefill(self) -> bool:
        return self._profile.prefill and Option.PREFILL not in self._refused

    def refuse(self, option: Option) -> None:
        self._refused.add(option)
        if self._profile.hosted and option in (Option.THINKING, Option.EFFORT):
            # One that refuses "off" always thinks, unless it also refuses "a little": then it never does.
            self.thinks_anyway = option is Option.THINKING

    def thought_unasked(self) -> None:
        self.thinks_anyway = True
        if self._profile.hosted:
            self._refused.add(Option.THINKING)

    def options(self, request: Request) -> set[Option]:
        with_schema = bool(request.schema) and Option.SCHEMA not in self._refused
        needed = {
            Option.PREFILL: bool(request.prefill) and self._profile.prefill,
            Option.SYSTEM: bool(request.system),
            Option.EFFORT: self.thinks_anyway and (self._profile.hosted or not request.think),
            Option.STREAM_USAGE: Option.STREAM not in self._refused,
            Option.PATTERN: with_schema and without_patterns(request.schema) != request.schema,
            Option.SCHEMA: with_schema,
            Option.JSON_MODE: bool(request.schema) and not with_schema,
        }
        return {option for option in Option if needed.get(option, True)} - self._refused

    def worded(self, request: Request, options: set[Option]) -> Request:
        """The request with what the server cannot be told in fields said in the prompt instead."""
        user = request.user
        if Option.PREFILL not in options:
            user += request.instead_of_prefill
        if request.schema and Option.SCHEMA not in options:
            user += in_words(request.schema)
        if self.thinks_anyway and not request.think:
            user += NO_THINKING
        return replace(request, user=user, prefill=request.prefill if Option.PREFILL in options else "")
