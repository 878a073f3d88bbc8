"""The checkout's `.cache/` folder: each entry is built once, whoever asks and however often."""

import fcntl
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from toolchain.errors import ToolError

CHECKOUT = Path(__file__).resolve().parents[2]
# It may be a link to the folder of another checkout, such as a git worktree's main one.
CACHE = (CHECKOUT / ".cache").resolve()


def ensure(name: str, recipe: str, build: Callable[[Path], None]) -> Path:
    """Return the entry's folder, after building it anew unless `recipe` built it to the end."""
    folder = CACHE / name
    stamp = folder / ".complete"
    # Installed programs hold absolute paths, so a checkout that moved needs them again.
    wanted = f"{folder}\n{recipe}\n"

    def complete() -> bool:
        return stamp.is_file() and stamp.read_text() == wanted

    if complete():
        return folder
    CACHE.mkdir(exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete():
            print(f"Fetching .cache/{name} (once)", file=sys.stderr, flush=True)
            stamp.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            build(folder)
            stamp.write_text(wanted)
    return folder


def discard(name: str) -> None:
    """Have the next `ensure` build the entry again."""
    (CACHE / name / ".complete").unlink(missing_ok=True)


def run_step(command: list[str | Path], failure: str) -> None:
    """Run one step of a build, and fail with the message `failure` if it does."""
    # Standard input and output belong to the program that is being fetched.
    if subprocess.call(command, stdin=subprocess.DEVNULL, stdout=sys.stderr) != 0:
        raise ToolError(failure)
