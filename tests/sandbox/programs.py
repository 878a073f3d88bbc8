"""Fetches the Kubernetes programs that the sandbox runs."""

from pathlib import Path

from toolchain import cache, programs

NAMES = ("aws-cloud-provider", "etcd", "kube-apiserver", "kube-controller-manager", "kubectl")


def fetch() -> Path:
    """Install what is missing, and return a folder that holds each program under its name."""
    paths = {name: programs.path(name) for name in NAMES}

    def link(folder: Path) -> None:
        for name, program in paths.items():
            (folder / name).symlink_to(program)

    return cache.ensure(f"bin/{programs.KUBERNETES}", "\n".join(map(str, paths.items())), link)
