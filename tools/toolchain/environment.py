"""Builds and enters the two Python virtual environments.

`TOOLS` is a small one for the tools. `SANDBOX` adds moto and the sandbox's other packages.
"""

import importlib.util
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from toolchain import cache
from toolchain.cache import CHECKOUT
from toolchain.errors import ToolError


@dataclass(frozen=True)
class Environment:
    name: str
    requirements: tuple[str, ...]
    packages: tuple[str, ...]
    """The checkout's folders whose packages can be imported."""

    def python(self) -> Path:
        if sys.platform != "linux" or sys.version_info < (3, 10):
            raise ToolError("this needs Linux, and Python 3.10 or newer as python3")
        python = cache.CACHE / self.name / "bin/python"
        if python.is_symlink() and not python.exists():
            cache.discard(self.name)  # The Python that it was made from has been removed.
        recipe = "".join((CHECKOUT / file).read_text() for file in self.requirements)
        cache.ensure(self.name, recipe, self._install)
        return python

    def enter(self, *arguments: str) -> NoReturn:
        """Replace the current process with this environment's Python."""
        python = self.python()
        os.environ["PYTHONPATH"] = ":".join(str(CHECKOUT / folder) for folder in self.packages)
        os.execv(python, [str(python), *arguments])

    def _install(self, folder: Path) -> None:
        if not all(importlib.util.find_spec(module) for module in ("venv", "ensurepip")):
            raise ToolError("Python's venv module is missing; install it (Debian: python3-venv)")
        create: list[str | Path] = [sys.executable, "-m", "venv", folder]
        cache.run_step(create, "could not create a virtual environment")
        # Skip bytecode compilation. For moto it would take longer than the rest of the install, and
        # few of its modules are ever imported.
        pip = ["-m", "pip", "install", "--quiet", "--no-compile", "--disable-pip-version-check"]
        files = [f"--requirement={CHECKOUT / file}" for file in self.requirements]
        cache.run_step(
            [folder / "bin/python", *pip, *files],
            "could not install the Python packages; check that PyPI is reachable, and try again",
        )


TOOLS = Environment("toolchain", ("tools/toolchain/requirements.txt",), ("tools",))
SANDBOX = Environment(
    "venv", (*TOOLS.requirements, "tests/sandbox/requirements.txt"), ("tools", "tests")
)
