"""The pinned programs from conda-forge. Each is fetched when it is first asked for."""

import os
from dataclasses import dataclass
from pathlib import Path

from toolchain import cache, environment

KUBERNETES = os.environ.get("LBSTEWARD_TEST_KUBERNETES") or "1.34.3"


@dataclass(frozen=True)
class Program:
    package: str
    version: str
    file: str


PROGRAMS = {
    # The last build on conda-forge that has Kubernetes' AWS cloud provider inside it.
    "aws-cloud-provider": Program("kubernetes-server", "1.25.3", "kube-controller-manager"),
    "cargo-deny": Program("cargo-deny", "0.19.0", "cargo-deny"),
    "etcd": Program("etcd", "3.4.16", "etcd"),
    "go": Program("go-nocgo", "1.26.3", "go"),
    "helm": Program("kubernetes-helm", "4.2.0", "helm"),
    "kube-apiserver": Program("kubernetes-server", KUBERNETES, "kube-apiserver"),
    "kube-controller-manager": Program("kubernetes-server", KUBERNETES, "kube-controller-manager"),
    "kubectl": Program("kubernetes-client", "1.34.3", "kubectl"),
    "skopeo": Program("skopeo", "1.22.0", "skopeo"),
}


def path(name: str) -> Path:
    program = PROGRAMS[name]
    spec = f"{program.package}={program.version}"
    python = environment.TOOLS.python()

    def install(prefix: Path) -> None:
        cache.run_step(
            [python, Path(__file__).with_name("conda.py"), spec, prefix, cache.CACHE / "conda"],
            f"could not fetch {spec}; check that conda-forge is reachable and has that version",
        )

    prefix = cache.ensure(f"tools/{program.package}-{program.version}", spec, install)
    return prefix / "bin" / program.file
