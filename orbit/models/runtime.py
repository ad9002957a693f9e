"""The embedded runtime's process: llama.cpp's server on a free loopback port.

It reads its settings as one JSON line on stdin, which keeps the key out of the process list, and
writes its address on stdout. It exits when stdin closes, which happens however its parent ends.
"""

import json
import os
import sys
import threading


def _exit_with_parent() -> None:
    sys.stdin.buffer.read()
    os._exit(0)


def _die_when_stdin_closes() -> None:
    """Loading holds the GIL, maybe for minutes, so no thread can act. Linux's SIGIO needs none."""
    if sys.platform == "linux":
        import fcntl

        fcntl.fcntl(0, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(0, fcntl.F_SETFL, fcntl.fcntl(0, fcntl.F_GETFL) | os.O_ASYNC)


def main() -> None:
    settings = json.loads(sys.stdin.buffer.readline())
    watcher = threading.Thread(target=_exit_with_parent, daemon=True)
    watcher.start()
    answer = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Whatever the library prints belongs in the log.

    import xllamacpp  # type: ignore[import-untyped, unused-ignore]

    params = xllamacpp.CommonParams()
    params.model.path = settings["path"]
    params.n_ctx = settings["window"]
    params.api_keys = [settings["key"]]
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.n_parallel = 4  # For the samples of one prompt, which share its place in the window.
    params.kv_unified = True
    params.cache_ram_mib = 1024
    params.ui = params.endpoint_slots = params.warmup = False
    params.verbosity = 2  # Warnings and errors.
    # Replies copy signatures and docstrings from the prompt. Guessing such runs and checking them in one
    # batch gives the same samples sooner.
    params.speculative.types = [xllamacpp.common_speculative_type.COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE]
    params.speculative.ngram_simple.size_n = 6
    params.speculative.ngram_simple.size_m = 8
    if settings["threads"]:
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = settings["threads"]
    _die_when_stdin_closes()
    server = xllamacpp.Server(params)
    print(server.listening_address, file=answer, flush=True)
    watcher.join()


if __name__ == "__main__":
    main()
