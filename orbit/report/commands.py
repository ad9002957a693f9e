"""The commands that a summary suggests, ready to paste into a shell."""

import shlex
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Commands:
    out: Path | None
    """None if the commands find the build by themselves."""

    def log(self, task: str) -> str:
        return self._line("log", _word(task) if task else "--project", *self._out("--out"))

    def retry(self, task: str) -> str:
        return self._line("retry", _word(task), *self._out("--out")) + ' --hint "..."'

    def on_folder(self, command: str) -> str:
        return self._line(command, *self._out())

    def _out(self, *flag: str) -> tuple[str, ...]:
        return () if self.out is None else (*flag, _word(str(self.out)))

    @staticmethod
    def _line(*words: str) -> str:
        return shlex.join(["orbit", *words])


def _word(path: str) -> str:
    return f"./{path}" if path.startswith("-") else path
