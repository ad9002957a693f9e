"""Finds the settings: flags beat `ORBIT_*` variables, which beat ./orbit.toml, which beats the user's."""

import ipaddress
import os
import tomllib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import platformdirs
from pydantic import ValidationError

from orbit.errors import UsageError
from orbit.settings import Settings
from orbit.text import digest
from orbit.validation import explain, refusal

PROJECT_FILE = Path("orbit.toml")

VARIABLES = {
    "ORBIT_BASE_URL": "models.local.base_url",
    "ORBIT_MODEL": "models.local.model",
    "ORBIT_CONTEXT_WINDOW": "models.local.context_window",
    "ORBIT_API_KEY_ENV": "models.local.api_key_env",
    "ORBIT_TIMEOUT_S": "models.local.timeout_s",
    "ORBIT_SANDBOX_BACKEND": "sandbox.backend",
    "ORBIT_SANDBOX_TIMEOUT_S": "sandbox.timeout_s",
    "ORBIT_SANDBOX_MEMORY_MB": "sandbox.memory_mb",
}

Approve = Callable[[str], bool]
"""Shown what ./orbit.toml asks for, says whether to allow it."""


@dataclass(frozen=True)
class Layer:
    source: str
    values: Mapping[str, Any]
    """By dotted key, such as `models.local.model`."""


@dataclass(frozen=True)
class Config:
    settings: Settings
    sources: Mapping[str, str]
    """Where each value that is not a default came from, by dotted key."""

    def rows(self) -> list[tuple[str, object, str]]:
        values = _flatten(self.settings.model_dump(mode="json"))
        return [(key, value, self.sources.get(key, "default")) for key, value in values]


def user_file() -> Path:
    return platformdirs.user_config_path("orbit") / "orbit.toml"


def load_config(
    flags: Mapping[str, object], file: Path | None, approve: Approve | None, project_file: Path = PROJECT_FILE
) -> Config:
    """`flags` are by name, such as `base_url`. A `file` stands in for ./orbit.toml, and is trusted.

    `approve` is None for a caller that only shows the settings.
    """
    layers = [_read(user_file())] if user_file().exists() else []
    if file is not None:
        layers.append(_read(file))
    elif project_file.exists():
        layers.append(_read(project_file))
        if approve is not None:
            _require_consent(layers[-1], approve)
    for variable, key in VARIABLES.items():
        if value := os.environ.get(variable, "").strip():
            layers.append(_validated(variable, {key: value}))
    for name, given in flags.items():
        if given is not None:
            layers.append(_validated("--" + name.replace("_", "-"), {f"models.local.{name}": given}))
    values = {key: value for layer in layers for key, value in layer.values.items()}
    sources = {key: layer.source for layer in layers for key in layer.values}
    return Config(Settings.model_validate(_nest(values)), sources)


def _read(path: Path) -> Layer:
    try:
        data = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"Cannot read the settings in {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise refusal(path, [f"{error}. Mend the TOML there, and save the file as UTF-8."]) from None
    values = dict(_flatten(_checked(str(path), data).model_dump(exclude_unset=True)))
    if "sandbox.read" in values:
        folders = (os.path.expanduser(folder) for folder in values["sandbox.read"])  # noqa: PTH111
        values["sandbox.read"] = [str((path.parent / folder).resolve()) for folder in folders]
    return Layer(str(path), values)


def _validated(source: str, values: Mapping[str, object]) -> Layer:
    _checked(source, _nest(values))
    return Layer(source, values)


def _checked(source: str, data: Mapping[str, object]) -> Settings:
    try:
        return Settings.model_validate(data)
    except ValidationError as error:
        raise refusal(source, explain(error, Settings)) from None


def _flatten(data: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in data.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _nest(values: Mapping[str, object]) -> dict[str, Any]:
    data: dict[str, Any] = {}
    for key, value in values.items():
        *sections, name = key.split(".")
        table = data
        for section in sections:
            table = table.setdefault(section, {})
        table[name] = value
    return data


def _is_remote(url: str) -> bool:
    try:
        host = urlsplit(url if "://" in url else f"//{url}").hostname or ""
        return host != "localhost" and not ipaddress.ip_address(host).is_loopback
    except ValueError:
        return True


_SENSITIVE: Mapping[str, tuple[Callable[[Any], bool], str]] = {
    "models.local.base_url": (_is_remote, "sends your spec and code to a host off this machine"),
    "models.local.api_key_env": (bool, "sends the key in that variable to the server"),
    "sandbox.backend": (lambda backend: backend == "none", "runs generated code with no sandbox"),
    "sandbox.read": (bool, "lets generated code read those folders"),
    "sandbox.env": (bool, "lets generated code read those variables"),
}


def _require_consent(layer: Layer, approve: Approve) -> None:
    """./orbit.toml may have come with someone else's repository, so what it widens needs a yes, once."""
    asks = "\n".join(
        f"  {key} = {layer.values[key]!r} {effect}"
        for key, (applies, effect) in _SENSITIVE.items()
        if key in layer.values and applies(layer.values[key])
    )
    if not asks:
        return
    mark = user_file().parent / "trusted" / digest(bytes(Path(layer.source).resolve()), repr(layer.values))
    if mark.exists():
        return
    shown = f"{layer.source} asks for more than the defaults:\n{asks}"
    if not approve(shown):
        raise UsageError(f"{shown}\nIf you trust it, run again with --yes or --config {layer.source}.")
    mark.parent.mkdir(parents=True, exist_ok=True)
    mark.touch()
