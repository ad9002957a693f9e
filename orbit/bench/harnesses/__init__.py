"""The harnesses that the bench knows, ORBIT among them, and the choice of some."""

import json
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import tomli_w

from orbit.bench.harnesses.base import KEY_VARIABLE, Ending, Harness, Trial, last_words, run_plain
from orbit.bench.harnesses.baseline import Baseline
from orbit.bench.harnesses.commands import PEERS, Command, custom, lay_out
from orbit.config.load import VARIABLES
from orbit.core.errors import Unavailable, UsageError
from orbit.core.records import CLOUD_ROLES, Total, Usage
from orbit.core.settings import Settings
from orbit.core.text import digest, suggestion
from orbit.models.loose import amount_at, count_at, dig, list_at
from orbit.sandbox.workspace import entries

_NO_LIMIT = 10**15
"""The proxy keeps the budget, so that ORBIT's own way of keeping one neither helps nor hinders it."""


@dataclass(frozen=True)
class Orbit:
    name: str
    changes: Mapping[str, Mapping[str, object]] = field(default_factory=dict)
    """To the user's settings, by section."""
    cloud: bool = False
    fixes: bool = False
    """It runs `orbit fix` in the project, and is told nothing."""
    may_overrun = False

    def identity(self, settings: Settings) -> str:
        if self.cloud and not (settings.models.advisor or settings.models.summarizer):
            raise UsageError(f"{self.name} needs [models.advisor] or [models.summarizer] in orbit.toml.")
        return digest(_code(), json.dumps(self._settings(settings)))

    def run(self, trial: Trial) -> Ending:
        settings = self._settings(trial.settings)
        settings["models"]["local"] = trial.model.model_dump(exclude_none=True)
        # The proxy counts the model, hosted or not. `_settings` has left out the unwanted cloud roles.
        settings["models"]["local"]["price"] = {"input": 0, "output": 0}
        settings["budget"]["cloud"] = trial.settings.budget.cloud or self.cloud
        config, summary = trial.folder / "orbit.toml", trial.folder / "summary.json"
        config.write_text(tomli_w.dumps(settings), encoding="utf-8")
        if self.fixes:
            lay_out(trial.work, entries(trial.task.project({})))
        job = ["fix"] if self.fixes else ["build", str(trial.task.plan.source), "--out", str(trial.work)]
        # The bench has already asked about this spec, its interpreter and the sandbox.
        words = [sys.executable, "-P", "-m", "orbit", *job, "--json", "--keep-going", "--yes"]
        words += ["--config", str(config), "--failure-db", str(trial.memory)]
        words += ["--python", str(trial.python)] if trial.python else []
        variables = {name: value for name, value in os.environ.items() if name not in VARIABLES}
        folder = trial.work if self.fixes else trial.folder
        status = run_plain(words, folder, variables | {KEY_VARIABLE: trial.proxy.key}, trial, summary)
        never_began = (
            status in (UsageError.exit_code, Unavailable.exit_code) and not trial.proxy.account.first_asked
        )
        return Ending(status is None, last_words(trial.log) if never_began else "", _cloud(summary))

    def _settings(self, settings: Settings) -> dict[str, Any]:
        unused = {"local", "reviewer"} | (set() if self.cloud else {"summarizer", "advisor"})
        values = settings.model_dump(mode="json", exclude_none=True, exclude={"models": unused})
        if not (self.cloud and settings.search.base_url):
            del values["search"]
        if settings.knowledge.kb:
            values["knowledge"]["kb"] = str(Path(settings.knowledge.kb).absolute())
        values["budget"] |= {"cloud": self.cloud, "max_tokens": _NO_LIMIT}
        return {section: {**each, **self.changes.get(section, {})} for section, each in values.items()}


@cache
def _code() -> str:
    """Of all that a build runs, so that results from before and after a change are not mixed."""
    package = Path(__file__).parents[2]
    files = (file for file in sorted(package.rglob("*.py")) if not file.is_relative_to(package / "bench"))
    return digest(*(file.read_bytes() for file in files))


def _cloud(summary: Path) -> Total:
    """Returns what the roles that do not pass the proxy spent."""
    try:
        rows = list_at(json.loads(summary.read_bytes()), "ledger")
    except ValueError:  # it was killed
        rows = []
    rows = [row for row in rows if dig(row, "role") in CLOUD_ROLES]
    counts = (
        sum(count_at(row, x) for row in rows) for x in ("requests", "prompt_tokens", "completion_tokens")
    )
    requests, prompt, reply = counts
    costs = [amount_at(row, "cost_usd") for row in rows]
    return Total(Usage(requests, prompt, reply), None if None in costs else sum(filter(None, costs), 0.0))


HARNESSES: tuple[Harness, ...] = (
    Orbit("orbit"),
    Orbit("orbit-no-mends", {"executor": {"mends": False}}),
    Orbit("orbit-no-prefill", {"executor": {"prefill": False}}),
    Orbit("orbit-no-samples", {"executor": {"samples": 1}}),
    Orbit("orbit-no-feedback", {"memory": {"moves": ["whole", "function"]}}),
    Orbit("orbit-no-tests", {"executor": {"show_tests": False}}),
    Orbit("orbit-no-memory", {"memory": {"recall": False, "learn": False}}),
    Orbit("orbit-no-ladder", {"ladder": {"order": ["L0", "L1.0"]}}),
    Orbit("orbit-fix", fixes=True),
    Orbit("orbit-cloud", cloud=True),
    Baseline("baseline", opens_fence=True),
    Baseline("baseline-plain", opens_fence=False),
    *PEERS,
)
DEFAULT = ("orbit", "baseline")


def listed(words: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(name.strip() for word in words for name in word.split(",") if name.strip()))


def chosen(
    names: Sequence[str], commands: Sequence[str], programs: Sequence[str], *, confined: bool
) -> list[Harness]:
    """From the words of `--harness`, `--command` and `--program`."""
    known = {harness.name: harness for harness in HARNESSES}
    own = [custom(definition) for definition in commands]
    for command in own:
        if known.setdefault(command.name, command) is not command:
            raise UsageError(f'--command: there is a harness "{command.name}" already. Choose another name.')
    for definition in programs:
        name, _, path = definition.partition("=")
        peer = known.get(name)
        if not (isinstance(peer, Command) and path):
            raise UsageError(f"--program takes NAME=PATH, for one of {', '.join(x.name for x in PEERS)}.")
        for other in known.values():
            if isinstance(other, Command) and other.words[0] == peer.words[0]:
                known[other.name] = replace(other, words=(path, *other.words[1:]))
    wanted = listed(names) or DEFAULT
    if unknown := next((name for name in wanted if name not in known), None):
        fix = suggestion(unknown, known) or f" There are: {', '.join(known)}."
        raise UsageError(f'--harness: there is no harness "{unknown}".{fix}')
    picked = (known[name] for name in dict.fromkeys([*wanted, *(command.name for command in own)]))
    return [replace(each, confined=confined) if isinstance(each, Command) else each for each in picked]
