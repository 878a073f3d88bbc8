"""Runs other programs for the release tool, and reports their failures."""

import shlex
import subprocess
from pathlib import Path

from toolchain import programs
from toolchain.errors import ToolError


def output_of(*command: str | Path) -> str:
    """Return standard output. Standard error is shown only if the command fails."""
    try:
        result = subprocess.run(command, capture_output=True, encoding="utf-8")
    except OSError as error:
        raise ToolError(f"cannot run {command[0]}: {error.strerror}") from error
    if result.returncode != 0:
        raise ToolError(f"{shlex.join(map(str, command))} failed:\n{result.stderr.strip()}")
    return result.stdout


def pinned(name: str, *arguments: str | Path) -> str:
    """Run one of the pinned programs in `toolchain.programs`, and return its standard output."""
    return output_of(programs.path(name), *arguments).strip()
