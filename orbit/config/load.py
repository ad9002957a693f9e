"""Finds the settings: flags beat `ORBIT_*` variables, which beat the project's, then the user's."""

import os
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import platformdirs
from pydantic import ValidationError

from orbit.config.consent import widenings
from orbit.core.errors import UsageError, explain, refusal
from orbit.core.flags import BUILD_FLAGS
from orbit.core.settings import Settings
from orbit.core.text import decode
from orbit.core.trust import Approve, Question, ask

PROJECT_FILE = Path("orbit.toml")

VARIABLES = {
    "ORBIT_BASE_URL": "models.local.base_url",
    "ORBIT_MODEL": "models.local.model",
    "ORBIT_CONTEXT_WINDOW": "models.local.context_window",
    "ORBIT_API_KEY_ENV": "models.local.api_key_env",
    "ORBIT_TIMEOUT_S": "models.local.timeout_s",
    "ORBIT_MAX_COST": "budget.max_cost_usd",
    "ORBIT_MAX_TOKENS": "budget.max_tokens",
    "ORBIT_CLOUD": "budget.cloud",
    "ORBIT_KB": "knowledge.kb",
    "ORBIT_SANDBOX_BACKEND": "sandbox.backend",
    "ORBIT_SANDBOX_TIMEOUT_S": "sandbox.timeout_s",
    "ORBIT_SANDBOX_MEMORY_MB": "sandbox.memory_mb",
}

FLAGS = {name: flag.setting for name, (_, flag) in BUILD_FLAGS.items() if flag.setting}
FLAGS["review_model"] = "models.reviewer.model"  # the value of --review, where that is a name

_NEEDS_AN_ADDRESS = r"search\.\w+|models\.(summarizer|advisor)\.(api_key_env|provider)"


@dataclass(frozen=True)
class Layer:
    source: str
    values: Mapping[str, Any]
    """By dotted key, such as `models.local.model`."""
    foreign: Path | None = None
    """The file that holds it, if that may have come with someone else's repository."""


@dataclass(frozen=True)
class Config:
    settings: Settings
    sources: Mapping[str, str]
    """Where each value that is not a default came from, by dotted key."""
    questions: Sequence[Question] = field(default=(), compare=False)
    """What needs a yes before these settings are used."""

    def rows(self) -> list[tuple[str, object, str]]:
        values = _flatten(self.settings.model_dump(mode="json"))
        return [(key, value, self.sources.get(key, "default")) for key, value in values]


def user_file() -> Path:
    return platformdirs.user_config_path("orbit") / "orbit.toml"


def project_files(spec: Path, base: Path | None = None, start: Path = PROJECT_FILE) -> list[Path]:
    """Return where a project's settings may be, the weakest first: from `start` down to the spec's folder.

    Those above `start` count as far as the top of the spec's repository.
    """
    here, folder = start.parent.resolve(), spec.parent.resolve()
    top = next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder)
    top = folder if Path.home().resolve().is_relative_to(top) else top  # a repository of dotfiles
    down = [x for x in (*reversed(folder.parents), folder) if x.is_relative_to(top) or here in x.parents]
    folders = [*(each for each in down if each in here.parents), here, *([base] if base else []), *down]
    return [start if each == here else each / PROJECT_FILE for each in dict.fromkeys(folders)]


def load_config(
    flags: Mapping[str, object],
    file: Path | None,
    approve: Approve | None,
    *projects: Path,
    foreign: Collection[str] = (),
    state: Path | None = None,
) -> Config:
    """Merge the settings. `flags` are by name, such as `base_url`, and a `file` stands in for `projects`.

    The `foreign` flags, among which "config" is the `file`, were stored in `state` and not by this user.
    With `approve` as None, the questions are left to the caller.
    """
    layers = [_read(user_file())] if user_file().exists() else []
    if file is not None:
        layers.append(replace(_read(file), foreign=file if "config" in foreign else None))
    else:
        found = (path for path in projects or [PROJECT_FILE] if path.is_file())
        layers += [replace(_read(path), foreign=path) for path in found if path.resolve() != user_file()]
    for variable, key in VARIABLES.items():
        if value := os.environ.get(variable, "").strip():
            layers.append(_validated(variable, {key: value}))
    for name, given in flags.items():
        if given is not None:
            layers.append(replace(_flag(name, given), foreign=state if name in foreign else None))
    config = _merged(layers)
    _require_addresses(config.sources)
    config = replace(config, questions=list(_questions(layers, config)))
    if approve is not None:
        ask(config.questions, approve)
    return config


def _require_addresses(sources: Mapping[str, str]) -> None:
    """Refuse a key or provider with no address. One file may give the address and another the rest."""
    for key, source in sources.items():
        section = key.rpartition(".")[0]
        if re.fullmatch(_NEEDS_AN_ADDRESS, key) and f"{section}.base_url" not in sources:
            raise refusal(
                source, [f"{key} is set, but no address to use it at. Add base_url under [{section}]."]
            )


def _flag(name: str, given: object) -> Layer:
    source = "--" + name.replace("_", "-")
    if name == "no_cloud":
        return Layer(source, {FLAGS[name]: False} if given else {})
    if name == "review_model" and not given:
        return Layer(source, {})
    return _validated(source, {FLAGS[name]: str(given) if isinstance(given, Path) else given})


def _merged(layers: Sequence[Layer]) -> Config:
    values: dict[str, Any] = {}
    sources: dict[str, str] = {}
    for layer in layers:
        outdated = tuple(_outdated(layer, values, sources))
        values = {key: value for key, value in values.items() if not key.startswith(outdated)}
        values |= layer.values
        sources |= dict.fromkeys(layer.values, layer.source)
    return Config(Settings.model_validate(_nest(values)), {key: sources[key] for key in values})


def _outdated(layer: Layer, values: Mapping[str, Any], sources: Mapping[str, str]) -> Iterator[str]:
    """Yield the keys that `layer` voids: a key belongs to its address, and a price to its model."""
    for key, new in layer.values.items():
        section, _, name = key.rpartition(".")
        old = values.get(key)
        if section.endswith(".price"):
            yield section
        if name not in ("base_url", "model") or old == new:
            continue
        if name == "base_url" and old and _root(old, sources[key]) == _root(new, layer.source):
            continue
        if old or layer.foreign:
            yield f"{section}.price"
        if old and name == "base_url":
            yield f"{section}.provider"
            # No flag names a key, so a lone ORBIT_API_KEY_ENV goes with --base-url.
            if sources.get(f"{section}.api_key_env") not in VARIABLES or sources[key] in VARIABLES:
                yield f"{section}.api_key_env"


def _root(url: str, source: str) -> str:
    from orbit.models.address import parse_address  # slow to import

    return parse_address(url, source).root


def _questions(layers: Sequence[Layer], merged: Config) -> Iterator[Question]:
    """Ask for each value in force that allows more than the user's own, or than those that it overrides."""
    own = [layer for layer in layers if not layer.foreign]
    for place, layer in enumerate(layers):
        if layer.foreign is None:
            continue
        values = {key: new for key, new in layer.values.items() if merged.sources.get(key) == layer.source}
        under = [other for at, other in enumerate(layers) if at < place or not other.foreign]
        for before in (own, under):
            for line in widenings(values, _merged(before).settings, merged.settings):
                yield Question(
                    (bytes(layer.foreign.parent.resolve()), repr(layer.values), line),
                    f"{layer.foreign} asks for more than your own settings:\n{line}",
                )


def _read(path: Path) -> Layer:
    try:
        data = tomllib.loads(decode(path.read_bytes()))
    except OSError as error:
        raise UsageError(f"Cannot read the settings in {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise refusal(path, [f"{error}. Mend the TOML there, and save the file as UTF-8."]) from None
    given = _flatten(_checked(str(path), data).model_dump(exclude_unset=True))
    values = {key: value for key, value in given if value != {}}
    if "sandbox.read" in values:
        values["sandbox.read"] = [_beside(path, folder) for folder in values["sandbox.read"]]
    if "knowledge.kb" in values:
        values["knowledge.kb"] = _beside(path, values["knowledge.kb"])
    return Layer(str(path), values)


def _beside(file: Path, path: str) -> str:
    return str((file.parent / os.path.expanduser(path)).resolve())  # noqa: PTH111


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
        if isinstance(value, dict) and value:
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _nest(values: Mapping[str, object]) -> dict[str, Any]:
    data: dict[str, Any] = {}
    for key, value in values.items():
        # A level such as L1.0 is split too, as TOML splits it, and `LadderSettings` joins it again.
        *sections, name = key.split(".")
        table = data
        for section in sections:
            table = table.setdefault(section, {})
        table[name] = value
    return data
