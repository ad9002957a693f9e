"""The kinds of server: how each is recognised, what it serves, and how to talk to it.

Only bodies tell them apart, since LM Studio answers 200 on any path.
"""

import asyncio
import contextlib
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote

from orbit.core.settings import ModelSettings
from orbit.models.base import Request
from orbit.models.dialects import Dialect, Ollama, OpenAI, Option
from orbit.models.faults import ServerError, TimedOut, Unreachable
from orbit.models.loose import count_at, dig, list_at, text_at
from orbit.models.profile import Profile, Window, chosen_window, loaded_window
from orbit.models.providers import is_cloud_tag
from orbit.models.transport import Transport

_PROBE = Request("", "Say something.", max_tokens=1, temperature=0, prefill="Something like thi\n")
_LM_STUDIO_WINDOW = 4096
_JOINING_TOKENIZERS = ("smollm", "gpt-2", "starcoder", "refact", "phi-2")
"""For Ollama, which names its tokenizer but cannot be asked to run it."""
_THOUGHT_MARK = re.compile(r"<[^<>\s]*(?:think|thought|channel)[^<>\s]*>|\[/?THINK\]", re.IGNORECASE)
_THOUGHT_VARIABLE = re.compile(r"_(?:thinking|reasoning)\b|\b(?:thinking|reasoning)_|(?:if |\.)thinking\b")
_GPT_OSS = re.compile(r"gpt[-_]?oss|<\|channel\|>analysis", re.IGNORECASE)
"""By its name, architecture or template. It takes levels of effort, and has no "off"."""


@dataclass(frozen=True)
class ListedModel:
    name: str
    loaded: bool = False
    window: int = 0
    suitable: bool = True
    """False for what must not be picked unasked: an embedding model, or one relayed to a cloud."""
    hosted: bool = False


class Probe:
    """A server's pages, each fetched once. One that it lacks or withholds reads as None. It blocks."""

    def __init__(self, transport: Transport, patience_s: float) -> None:
        self.transport = transport
        self.root = transport.address.root
        self.denial: ServerError | None = None
        self.patience_s = patience_s
        self._pages: dict[str, Any] = {}

    def get(self, url: str) -> Any:
        if url not in self._pages:
            try:
                self._pages[url] = asyncio.run(self.transport.fetch(url, seconds=self.patience_s))
            except ServerError as fault:
                if isinstance(fault, Unreachable | TimedOut) or fault.loading:
                    raise
                if fault.status in (401, 403):
                    self.denial = fault
                self._pages[url] = None
        return self._pages[url]

    def post(self, path: str, body: Any, seconds: float = 30) -> Any:
        try:
            return asyncio.run(self.transport.fetch(self.root + path, body, seconds))
        except ServerError:
            return None

    @property
    def api(self) -> str:
        apis = self.transport.address.apis
        return next((api for api in apis if list_at(self.get(f"{api}/models"), "data")), apis[0])

    @property
    def listing(self) -> list[Any]:
        return [entry for entry in list_at(self.get(f"{self.api}/models"), "data") if text_at(entry, "id")]


@dataclass(frozen=True)
class ServerKind:
    name: str
    recognises: Callable[[Probe], bool]
    models: Callable[[Probe], list[ListedModel]]
    profile: Callable[[Probe, ListedModel, ModelSettings], Profile]
    to_add_a_model: str = ""
    """Empty where the list proves nothing, because the server may serve names that it does not list."""


def _joins_indent(probe: Probe, model: ListedModel, field: str) -> bool:
    line, with_body = (
        list_at(probe.post("/tokenize", {"model": model.name, field: text}), "tokens")
        for text in ('    """A."""\n', '    """A."""\n    return')
    )
    return with_body[: len(line)] != line


def _with_prefill(profile: Profile, render: Callable[[Dialect, Request], str]) -> Profile:
    """Returns the profile with what the chat template does to a prefill.

    A template that closes the turn cannot take one. Nor can one that leaves out the empty thought with which
    it starts any other reply, since the model was not trained to answer without that.
    """
    dialect, start = profile.dialect, _PROBE.prefill.rstrip()
    rendered = render(dialect, _PROBE)
    if not rendered.rstrip("\n").endswith(start):
        return replace(profile, prefill=profile.prefill and not rendered)
    profile = replace(profile, prefill=True, trims_prefill=rendered.endswith(start))
    plain = "" if profile.thinks is False else render(dialect, replace(_PROBE, prefill=""))
    if len(_THOUGHT_MARK.findall(plain)) <= len(_THOUGHT_MARK.findall(rendered)):
        return profile
    if isinstance(dialect, Ollama):
        dialect = replace(dialect, think_in_prefill=True)
        if render(dialect, _PROBE).rstrip("\n") == plain + start:
            return replace(profile, dialect=dialect)
    return replace(profile, prefill=False)


def _probe_body(dialect: Dialect, request: Request) -> dict[str, Any]:
    return dialect.body(request, {Option.THINKING, Option.PREFILL} if request.prefill else {Option.THINKING})


def _least_effort(profile: Profile, template: str = "") -> Profile:
    """Returns the profile, with gpt-oss asked for low effort: it reads "none" as medium."""
    dialect = profile.dialect
    if not (isinstance(dialect, OpenAI) and _GPT_OSS.search(f"{profile.name} {template}")):
        return profile
    off, on = ({"reasoning_effort": effort} for effort in ("low", "medium"))
    switch = {"chat_template_kwargs": off}, {"chat_template_kwargs": on}
    dialect = replace(dialect, switch=switch, extras={**dialect.extras, Option.EFFORT: off})
    return replace(profile, dialect=dialect, thinks=True, always_thinks=True)


def _ollama_models(probe: Probe) -> list[ListedModel]:
    def entries(path: str) -> dict[str, Any]:
        listed = list_at(probe.get(probe.root + path), "models")
        return {text_at(entry, "name") or text_at(entry, "model"): entry for entry in listed}

    def listed(name: str, entry: Any) -> ListedModel:
        embeds = "embed" in name or "bert" in text_at(entry, "details", "family")
        relayed = bool(dig(entry, "remote_host")) or is_cloud_tag(name)
        return ListedModel(name, name in loaded, 0, not (embeds or relayed), relayed)

    loaded = entries("/api/ps")
    return [listed(name, entry) for name, entry in (loaded | entries("/api/tags")).items() if name]


def _ollama(probe: Probe, model: ListedModel, settings: ModelSettings) -> Profile:
    def render(dialect: Dialect, request: Request) -> str:  # This also loads the model.
        body = _probe_body(dialect, request) | {"_debug_render_only": True}
        return text_at(probe.post("/api/chat", body, settings.timeout_s), "_debug_info", "rendered_template")

    shown = probe.post("/api/show", {"model": model.name})
    architecture = text_at(shown, "model_info", "general.architecture")
    window = chosen_window(
        count_at(shown, "model_info", f"{architecture}.context_length"), settings.context_window
    )
    capabilities = list_at(shown, "capabilities")
    thinks = "thinking" in capabilities if capabilities else None
    always_thinks = thinks is not False and bool(_GPT_OSS.search(architecture or model.name))
    least = "low" if always_thinks else False
    profile = Profile(
        OLLAMA.name,
        model.name,
        Ollama(probe.root, model.name, window.tokens, None if thinks is False else least),
        window,
        joins_indent=dig(shown, "model_info", "tokenizer.ggml.pre") in _JOINING_TOKENIZERS,
        thinks=thinks,
        always_thinks=always_thinks,
        may_cut=True,
        unload=lambda: probe.post("/api/generate", {"model": model.name, "keep_alive": 0}),
        hosted=model.hosted or bool(dig(shown, "remote_host")),
    )
    return profile if profile.hosted else _with_prefill(profile, render)  # A cloud would answer the probe.


def _llama_models(probe: Probe) -> list[ListedModel]:
    """Only a router, which loads models on demand, gives each a status."""
    listed = [ListedModel(it["id"], text_at(it, "status", "value") in ("", "loaded")) for it in probe.listing]
    return listed or [ListedModel(text_at(probe.get(f"{probe.root}/props"), "model_path") or "default", True)]


def _llama(probe: Probe, model: ListedModel, settings: ModelSettings) -> Profile:
    def render(dialect: Dialect, request: Request) -> str:
        return text_at(
            probe.post("/apply-template", _probe_body(dialect, request), settings.timeout_s), "prompt"
        )

    dialect = OpenAI(probe.api, model.name, {Option.STREAM_USAGE: {"timings_per_token": True}})
    props = probe.get(f"{probe.root}/props")
    if dig(props, "role") == "router":
        render(dialect, _PROBE)  # This loads the model.
        props = probe.get(f"{probe.root}/props?model={quote(model.name)}")
    template = text_at(props, "chat_template")
    loaded = count_at(props, "default_generation_settings", "n_ctx")
    advice = "Start llama-server with a larger -c (--ctx-size), or with fewer slots (-np)."
    profile = Profile(
        LLAMA.name,
        model.name,
        dialect,
        loaded_window(loaded, settings.context_window, advice),
        prefill=True,  # Unless the probe shows --no-prefill-assistant.
        joins_indent=_joins_indent(probe, model, "content"),
        slots=count_at(props, "total_slots") or 1,
        thinks=bool(_THOUGHT_MARK.search(template) or _THOUGHT_VARIABLE.search(template))
        if template
        else None,
    )
    return _with_prefill(_least_effort(profile, template), render)


def _lm_studio_models(probe: Probe) -> list[ListedModel]:
    models = []
    for entry in list_at(probe.get(f"{probe.root}/api/v1/models"), "models"):
        key, writes = text_at(entry, "key"), text_at(entry, "type") != "embedding"
        instances = [
            ListedModel(text_at(it, "id") or key, True, count_at(it, "config", "context_length"), writes)
            for it in list_at(entry, "loaded_instances")
        ]
        models += instances or [ListedModel(key, suitable=writes)]
    return models


def _lm_studio(probe: Probe, model: ListedModel, settings: ModelSettings) -> Profile:
    advice = "Load the model in LM Studio with a larger context length (lms load --context-length)."
    wanted = settings.context_window

    def once_loaded() -> Window | None:
        with contextlib.suppress(ServerError):
            for listed in _lm_studio_models(Probe(probe.transport, probe.patience_s)):
                if listed.window and model.name in (listed.name, listed.name.rpartition(":")[0]):
                    return loaded_window(listed.window, wanted, advice)
        return None

    window = loaded_window(model.window, wanted, advice) if model.window else None
    if not window:  # It loads at the window that the user chose for this model, which shows only then.
        length = {"context_length": wanted} if wanted else {}
        probe.post("/api/v1/models/load", {"model": model.name, **length}, settings.timeout_s)
        window = once_loaded()
    assumed = Window(_LM_STUDIO_WINDOW, "LM Studio's default, as the model is not loaded yet", advice)
    profile = Profile(
        LM_STUDIO.name,
        model.name,
        OpenAI(probe.api, model.name, switch=({"reasoning_effort": "none"}, {})),
        window or (loaded_window(0, wanted, advice) if wanted else assumed),
        may_cut=True,
        window_once_loaded=None if window else once_loaded,
    )
    return _least_effort(profile)


def _listed_models(probe: Probe) -> list[ListedModel]:
    return [
        ListedModel(
            entry["id"],
            window=count_at(entry, "max_model_len") or count_at(entry, "context_length"),
            suitable="embed" not in entry["id"].lower(),
        )
        for entry in probe.listing
    ]


def _vllm(probe: Probe, model: ListedModel, settings: ModelSettings) -> Profile:
    window = loaded_window(model.window, settings.context_window, "Start vLLM with a larger --max-model-len.")
    extras: dict[Option, dict[str, Any]] = {
        Option.PREFILL: {"continue_final_message": True, "add_generation_prompt": False},
        Option.STREAM_USAGE: {"stream_options": {"include_usage": True, "continuous_usage_stats": True}},
    }
    dialect, joins = OpenAI(probe.api, model.name, extras), _joins_indent(probe, model, "prompt")
    return _least_effort(Profile(VLLM.name, model.name, dialect, window, prefill=True, joins_indent=joins))


def _generic(probe: Probe, model: ListedModel, settings: ModelSettings) -> Profile:
    window = loaded_window(model.window, settings.context_window, "Start the server with a larger window.")
    return _least_effort(Profile(GENERIC.name, model.name, OpenAI(probe.api, model.name), window))


OLLAMA = ServerKind(
    "Ollama",
    lambda probe: bool(text_at(probe.get(f"{probe.root}/api/version"), "version")),
    _ollama_models,
    _ollama,
    "Fetch one with `ollama pull NAME`.",
)
LLAMA = ServerKind(
    "llama-server",
    lambda probe: dig(probe.get(f"{probe.root}/props"), "default_generation_settings") is not None,
    _llama_models,
    _llama,
    "Start llama-server with the model that you want.",
)
LM_STUDIO = ServerKind(
    "LM Studio",
    lambda probe: bool(text_at(probe.get(f"{probe.root}/api/v1/models"), "models", 0, "key")),
    _lm_studio_models,
    _lm_studio,
    "Download one in LM Studio.",
)
VLLM = ServerKind(
    "vLLM",
    lambda probe: any(dig(entry, "owned_by") == "vllm" for entry in probe.listing),
    _listed_models,
    _vllm,
    "Start vLLM with the model that you want.",
)
GENERIC = ServerKind("OpenAI-compatible server", lambda probe: True, _listed_models, _generic)
KINDS = (OLLAMA, LLAMA, LM_STUDIO, VLLM, GENERIC)


@dataclass(frozen=True)
class Server:
    probe: Probe
    kind: ServerKind
    models: tuple[ListedModel, ...]

    def __str__(self) -> str:
        return f"{self.kind.name} at {self.probe.root}"

    def find(self, name: str) -> ListedModel | None:
        spellings = (name.lower(), f"{name.lower()}:latest")
        return next((model for model in self.models if model.name.lower() in spellings), None)


def identify(probe: Probe) -> Server:
    """Raises `ServerError` for a server that is dead or still loading."""
    kind = next(kind for kind in KINDS if kind.recognises(probe))
    return Server(probe, kind, tuple(kind.models(probe)))
