"""Run a program from this checkout's own virtual environment, which is set up on first use.

python3 scripts/run.py orbit build specs/quickstart/spec.json
python3 scripts/run.py pytest
"""

import compileall
import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")


def set_up() -> None:
    """Install ORBIT and its development tools, unless that was done for this pyproject.toml."""
    stamp = VENV / "installed"
    wanted = hashlib.sha256(bytes(ROOT) + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing ORBIT into {VENV} ...", file=sys.stderr)
    venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    install = [str(BIN / "python"), "-m", "pip", "install", "--editable", ".[dev]"]
    done = subprocess.run(install, cwd=ROOT, capture_output=True, text=True, errors="replace")
    if done.returncode:
        sys.exit(f"{done.stderr}\npip could not install ORBIT. Mend the cause above and run this again.")
    compileall.compile_dir(ROOT / "orbit", quiet=2)  # as pip does for an install that is not editable
    stamp.write_text(wanted)


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("ORBIT needs Python 3.11 or newer. Run this script with such an interpreter.")
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    set_up()
    program = shutil.which(sys.argv[1], path=BIN)
    if program is None:
        sys.exit(f"{BIN} has no program named {sys.argv[1]}. Try orbit, pytest, ruff, mypy or python.")
    command = [program, *sys.argv[2:]]
    if os.name == "nt":  # exec on Windows returns to the shell before the program ends
        sys.exit(subprocess.call(command))
    os.execv(program, command)


if __name__ == "__main__":
    main()
