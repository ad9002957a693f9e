"""What a ./orbit.toml may not do unasked: reach off the machine, use a key, spend more, widen the sandbox."""

import ipaddress
import re
from collections.abc import Callable, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import urlsplit

from orbit.settings import Settings


def _is_remote(url: str) -> bool:
    try:
        host = urlsplit(url if "://" in url else f"//{url}").hostname or ""
        return host != "localhost" and not ipaddress.ip_address(host).is_loopback
    except ValueError:
        return True


def _rules(before: Settings) -> Iterator[tuple[str, Callable[[Any], object], str]]:
    """A pattern of keys, the values that it applies to, and their effect."""
    budget = before.budget
    yield "models.*.base_url", _is_remote, "sends your spec and code to a host off this machine"
    yield "search.base_url", _is_remote, "sends error messages to a host off this machine"
    yield "*.api_key_env", bool, "sends the key in that variable to the server"
    if before.models.summarizer or before.models.advisor or before.search.base_url:
        yield "budget.max_cost_usd", lambda usd: usd > budget.max_cost_usd, "raises the cap on dollars"
    yield "budget.max_tokens", lambda n: n > (budget.max_tokens or n), "raises the cap on tokens"
    yield "budget.cloud", lambda cloud: cloud and not budget.cloud, "turns the cloud back on"
    # A lower price, or a dearer model at the old one, would get round the cap on the user's own account.
    for role in ("summarizer", "advisor"):
        if getattr(before.models, role):
            yield f"models.{role}.price.*", lambda _: True, f"changes what your {role} counts as costing"
            yield f"models.{role}.model", bool, f"changes the model of your {role}"
    if before.search.base_url:
        yield "search.price_usd", lambda _: True, "changes what your searches count as costing"
    yield "sandbox.backend", lambda backend: backend == "none", "runs generated code with no sandbox"
    yield "sandbox.read", bool, "lets generated code read those folders"
    yield "sandbox.env", bool, "lets generated code read those variables"
    yield "sandbox.wrapper", bool, "runs that command on this machine, outside the sandbox"
    yield "sandbox.allow_ports", bool, "lets generated code reach those ports of this machine"


def widenings(values: Mapping[str, Any], before: Settings) -> list[str]:
    """A line for each of `values`, by dotted key, that asks for more than the user's own settings."""
    return [
        f"  {key} = {_shown(key, value)} {effect}"
        for pattern, applies, effect in _rules(before)
        for key, value in values.items()
        if fnmatchcase(key, pattern) and applies(value)
    ]


def _shown(key: str, value: object) -> str:
    if key.endswith("base_url"):
        value = re.sub(r"(://[^/:@]*:)[^/?#]*@", r"\1****@", str(value), count=1)
    return repr(value)
