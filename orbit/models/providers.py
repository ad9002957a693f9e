"""The hosted APIs, and how each differs from plain OpenAI's. They are known by address, and never probed."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import httpx

from orbit.models.address import Address
from orbit.models.dialects import OpenAI, Option
from orbit.models.profile import Profile, Window

ASSUMED_WINDOW = 65536

_THINKING_OFF = {"thinking": {"type": "disabled"}}
_THINKING_ON = {"thinking": {"type": "enabled"}}


@dataclass(frozen=True)
class Provider:
    name: str
    """As `provider` is written in orbit.toml."""
    label: str
    hosts: str
    price_list: str
    """Its id in genai-prices."""
    switch: tuple[Mapping[str, Any], Mapping[str, Any]]
    """The fields that turn thinking off, and on."""
    lacks: frozenset[Option] = frozenset()
    temperatures: tuple[float, float] = (0, 2)

    def profile(self, address: Address, model: str, window: int | None) -> Profile:
        least = {Option.EFFORT: {"reasoning_effort": "low"}}  # For a model that has no "off".
        source = "set by --context-window" if window else "assumed"
        return Profile(
            self.label,
            model,
            OpenAI(address.apis[0], model, least, self.switch, self.temperatures),
            Window(window or ASSUMED_WINDOW, source, "Set --context-window to the model's window."),
            lacks=self.lacks,
            hosted=True,
        )


PROVIDERS = (
    Provider(
        "deepseek",
        "DeepSeek",
        r"api\.deepseek\.com",
        "deepseek",
        (_THINKING_OFF, _THINKING_ON),
        frozenset({Option.SCHEMA, Option.EFFORT}),
    ),
    Provider(
        "zai",
        "Z.ai",
        r"api\.z\.ai|open\.bigmodel\.cn",
        "zai",
        (_THINKING_OFF, _THINKING_ON),
        frozenset({Option.SCHEMA}),
        (0.01, 1),
    ),
    Provider(
        "openrouter",
        "OpenRouter",
        r"openrouter\.ai",
        "openrouter",
        ({"reasoning": {"effort": "none"}}, {"reasoning": {"effort": "low"}}),
    ),
    Provider(
        "openai",
        "OpenAI",
        r"api\.openai\.com",
        "openai",
        ({"reasoning_effort": "none"}, {"reasoning_effort": "low"}),
        frozenset({Option.MAX_TOKENS}),
    ),
    Provider(
        "anthropic",
        "Anthropic",
        r"api\.anthropic\.com",
        "anthropic",
        (_THINKING_OFF, {}),
        frozenset({Option.SCHEMA, Option.JSON_MODE, Option.EFFORT}),
        (0, 1),
    ),
    Provider(
        "gemini",
        "Gemini",
        r"generativelanguage\.googleapis\.com",
        "google",
        ({"reasoning_effort": "none"}, {"reasoning_effort": "low"}),
    ),
)


def provider_at(address: Address, named: str | None) -> Provider | None:
    if named:
        return next((it for it in PROVIDERS if it.name == named), None)
    return next((it for it in PROVIDERS if re.fullmatch(it.hosts, httpx.URL(address.root).host)), None)
