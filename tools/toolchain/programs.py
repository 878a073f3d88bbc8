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
    "actionlint": Program("actionlint", "1.7.12", "actionlint"),
    # This is the last build on conda-forge that contains Kubernetes' AWS cloud provider.
    "aws-cloud-provider": Program("kubernetes-server", "1.25.3", "kube-controller-manager"),
    "bwrap": Program("bubblewrap", "0.11.1", "bwrap"),
    "cargo-deny": Program("cargo-deny", "0.19.0", "cargo-deny"),
    "cosign": Program("cosign", "3.0.4", "cosign"),
    "crane": Program("crane", "0.21.6", "crane"),
    "etcd": Program("etcd", "3.4.16", "etcd"),
    "go": Program("go-nocgo", "1.26.3", "go"),
    "helm": Program("kubernetes-helm", "4.2.0", "helm"),
    "kube-apiserver": Program("kubernetes-server", KUBERNETES, "kube-apiserver"),
    "kube-controller-manager": Program("kubernetes-server", KUBERNETES, "kube-controller-manager"),
    "kubectl": Program("kubernetes-client", "1.34.3", "kubectl"),
    # The version that Argo CD's own interpreter implements.
    "lua": Program("lua", "5.1.5", "lua"),
    "mdbook": Program("mdbook", "0.5.2", "mdbook"),
    "shellcheck": Program("shellcheck", "0.11.0", "shellcheck"),
    "skopeo": Program("skopeo", "1.22.0", "skopeo"),
    "syft": Program("syft", "1.44.0", "syft"),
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
