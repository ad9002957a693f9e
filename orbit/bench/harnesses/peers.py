"""Ready settings for other harnesses: their best for a local model, with no telemetry and no download."""

import json
import shlex
from collections.abc import Mapping

from orbit.bench.harnesses.base import Trial
from orbit.bench.harnesses.commands import Command, litellm_model

# Without a git repository, which it makes, it would take the folder of its first file for the project's.
_AIDER = """
    aider --model {litellm_model} --model-metadata-file {home}/models.json --no-analytics --no-check-update
    --no-show-release-notes --no-show-model-warnings --no-detect-urls --disable-playwright
    --no-suggest-shell-commands --yes-always --no-pretty --no-fancy-input
    --git --no-gitignore --no-auto-commits --no-dirty-commits
    --input-history-file {home}/input.history --chat-history-file {home}/chat.md
    --auto-test --test-cmd {tests} --message-file {job_file} --read={read} --file={files}
"""
# Its limits on dollars and on badly formed replies are off, so that it too may use the whole budget.
_MINI = """
    mini --model {litellm_model} --yolo --exit-immediately --cost-limit 0 --task={job}
    --config CONFIG --config agent.max_consecutive_format_errors=0
"""


def _aiders_home(trial: Trial) -> Mapping[str, str]:
    name, window = litellm_model(trial), trial.proxy.account.upstream.window
    limits = dict.fromkeys(("max_tokens", "max_input_tokens", "max_output_tokens"), window)
    prices = dict.fromkeys(("input_cost_per_token", "output_cost_per_token"), 0)
    models = json.dumps({name: {**limits, **prices, "litellm_provider": name.split("/")[0], "mode": "chat"}})
    # aider downloads a table of prices unless it finds a fresh one.
    return {"models.json": models, ".aider/caches/model_prices_and_context_window.json": models}


def _aider(name: str, edit_format: str) -> Command:
    words = (*shlex.split(_AIDER), "--edit-format", edit_format)
    return Command(name, words, home=_aiders_home, runs_tests=False, package="aider-chat")


def _mini(name: str, config: str, *more: str) -> Command:
    variables = {"MSWEA_CONFIGURED": "true", "MSWEA_COST_TRACKING": "ignore_errors"}
    words = (*shlex.split(_MINI.replace("CONFIG", config)), *more)
    return Command(name, words, variables, package="mini-swe-agent")


PEERS = (
    _aider("aider", "whole"),
    _aider("aider-diff", "diff"),
    _mini("mini-swe-agent", "mini_textbased.yaml", "--model-class", "litellm_textbased"),
    _mini("mini-swe-agent-tools", "mini.yaml"),
)
