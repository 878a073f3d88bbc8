"""Manages the checkout's `.cache/` folder.

Each entry is built only once, even if several processes ask for it at the same time.
"""

import fcntl
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from toolchain.errors import ToolError

CHECKOUT = Path(__file__).resolve().parents[2]
# `.cache` may be a symlink into another checkout, so that git worktrees can share it.
CACHE = (CHECKOUT / ".cache").resolve()


def ensure(name: str, recipe: str, build: Callable[[Path], None]) -> Path:
    """Return the folder of the entry `name`, and call `build` first if it is not up to date.

    An entry is up to date if an earlier build with the same `recipe` text finished.
    """
    folder = CACHE / name
    stamp = folder / ".complete"
    # The stamp includes the folder. Installed programs contain absolute paths, so they have to be
    # installed again if the checkout moves.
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
    # Keep the build off standard input and output, which the fetched program will use.
    if subprocess.call(command, stdin=subprocess.DEVNULL, stdout=sys.stderr) != 0:
        raise ToolError(failure)
