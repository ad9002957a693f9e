"""From a model's name to a GGUF file on disk. The hub and the converter load only when needed."""

import hashlib
import os
import re
from pathlib import Path
from urllib.parse import quote

import platformdirs
from filelock import FileLock, Timeout

from orbit.core.errors import Unavailable, UsageError
from orbit.core.events import Emit, Notice

DEFAULT_MODELS = ("Qwen/Qwen2.5-Coder-1.5B-Instruct-GGUF", "ibm-granite/granite-3.3-2b-instruct")

_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?::([\w.-]+))?", re.ASCII)


class NotServed(Unavailable):
    """The hub is out of reach, or does not give this repository."""


def cache_folder() -> Path:
    given = os.environ.get("ORBIT_CACHE_DIR")
    return Path(given).expanduser().absolute() if given else platformdirs.user_cache_path("orbit")


def can_embed(name: str) -> bool:
    return _is_path(name) or bool(_HUB_NAME.fullmatch(name))


def is_fetched(name: str) -> bool:
    """Whether this is a default model, or one of the hub's that ORBIT has run before."""
    return name in DEFAULT_MODELS or (not _is_path(name) and _stored(_entry(name)) is not None)


def find_weights(name: str, emit: Emit) -> Path:
    """A GGUF file, a folder of safetensors, `OWNER/NAME` or `OWNER/NAME:QUANT`."""
    try:
        return _local(Path(name).expanduser(), emit) if _is_path(name) else _cached(name, name, emit)
    except OSError as error:
        raise Unavailable(
            f"Could not prepare {name}: {error}. Free some space, or set ORBIT_CACHE_DIR to another folder."
        ) from error


def default_weights(emit: Emit) -> tuple[str, Path]:
    refusals: list[NotServed] = []
    for name in DEFAULT_MODELS:
        try:
            path = find_weights(name, emit)
        except NotServed as refusal:
            refusals.append(refusal)
            continue
        text = f"No model server was found, so {name} runs embedded."
        if refusals:
            text += f" It stands in for {DEFAULT_MODELS[0]}, which the hub did not serve."
        emit(Notice(f"{text} Choose another with --model.", warning=bool(refusals)))
        return name, path
    raise Unavailable(f"No model server was found, and no default model could be fetched. {refusals[0]}")


def _is_path(name: str) -> bool:
    """Goes by the name alone, so that a folder which came with a repository cannot stand in for a model."""
    return name.lower().endswith(".gguf") or name.startswith(("/", "./", "../", "~/"))


def _local(path: Path, emit: Emit) -> Path:
    if path.is_file():
        return path.absolute()
    shards = sorted(path.resolve().glob("*.safetensors"))
    if not shards:
        raise UsageError(f"--model: {path} is neither a GGUF file nor a folder of safetensors.")
    sources = [*shards, *sorted(path.glob("*.json"))]
    state = repr([(shards[0], file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in sources])
    return _cached(f"local-{hashlib.sha256(state.encode()).hexdigest()[:16]}", path, emit)


def _cached(key: str, source: str | Path, emit: Emit) -> Path:
    """An entry holds a converted model, or a note of where the hub's own cache keeps a GGUF."""
    entry = _entry(key)
    if found := _stored(entry):
        return found
    entry.mkdir(parents=True, exist_ok=True)
    lock = FileLock(entry / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        emit(Notice(f"Waiting for another ORBIT process that is preparing {source}."))
        lock.acquire()
    try:
        return _stored(entry) or _prepare(source, entry, emit)
    finally:
        lock.release()


def _entry(key: str) -> Path:
    return cache_folder() / "models" / quote(key.replace("/", "--"))


def _stored(entry: Path) -> Path | None:
    note = entry / "downloaded"
    path = Path(os.fsdecode(note.read_bytes())) if note.exists() else entry / "model.gguf"
    return path if path.is_file() else None


def _prepare(source: str | Path, entry: Path, emit: Emit) -> Path:
    from orbit.models.convert import convert
    from orbit.models.hub import download

    repository, _, quant = ("", "", "") if isinstance(source, Path) else source.partition(":")
    found = source if isinstance(source, Path) else download(repository, quant, emit)
    if found.is_file():
        (entry / "downloaded").write_bytes(bytes(found))
        return found
    partial = entry / "model.partial"
    try:
        convert(found, partial, str(source), quant, emit)
        (entry / "downloaded").unlink(missing_ok=True)
        return partial.replace(entry / "model.gguf")
    finally:
        partial.unlink(missing_ok=True)
