"""Writes the release's .tar.gz, with the binary, its shell completions and the licence."""

import shutil
from pathlib import Path

from release.commands import output_of
from release.files import staged, write_tarball
from toolchain.cache import CHECKOUT

# The file name under which each shell looks for a completion script.
COMPLETIONS = {"bash": "lbsteward", "fish": "lbsteward.fish", "zsh": "_lbsteward"}


def write(archive: Path, binary: Path) -> None:
    scripts = {
        f"completions/{shell}/{name}": output_of(binary, "completions", shell)
        for shell, name in COMPLETIONS.items()
    }
    with staged(scripts) as folder:
        shutil.copy(binary, folder / "lbsteward")
        shutil.copy(CHECKOUT / "LICENSE", folder)
        (folder / "kubectl-lbsteward").symlink_to("lbsteward")
        write_tarball(archive, folder, under=archive.name.removesuffix(".tar.gz"))
