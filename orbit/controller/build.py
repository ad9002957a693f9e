"""The way into a build. It imports the rest of the controller only if there is something to do."""

import time
from collections.abc import Callable
from pathlib import Path

from orbit.config import Approve
from orbit.controller.options import BuildOptions
from orbit.controller.unchanged import repeated
from orbit.events import Emit
from orbit.settings import Settings
from orbit.spec.load import load_spec
from orbit.summary import Summary


def build(
    options: BuildOptions,
    settings: Settings,
    emit: Emit,
    arguments: Callable[[Path], str] | None = None,
    approve: Approve = lambda _: False,
) -> Summary:
    """Raises an `OrbitError` for what stops it before it starts; any later stop is in the summary.

    `arguments` gives, for the output folder, what to store for `orbit resume`.
    """
    deadline = time.monotonic() + options.max_time if options.max_time else None
    spec = load_spec(options.spec)
    stored = arguments(options.out_folder(spec)) if arguments else ""
    if options.kb:
        from orbit.knowledge.database import reading

        with reading(options.kb):
            pass
    if summary := repeated(spec, options, settings, stored, emit):
        return summary
    from orbit.controller.wiring import run_build

    return run_build(spec, options, settings, emit, stored, approve, deadline)
