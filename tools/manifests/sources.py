"""Loads the generators' inputs: the CRDs, the kustomizations and the crate's metadata."""

import json
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from manifests.documents import Object, parse, read
from toolchain import programs
from toolchain.cache import CHECKOUT

MANIFESTS = CHECKOUT / "manifests"

# The name of each workload, and the kustomization that contains only that workload.
WORKLOADS = {"operator": "base", "nodes": "nodes"}


@dataclass(frozen=True)
class Workload:
    """One Deployment, with its ServiceAccount, its RBAC and the other objects installed with it."""

    key: str
    objects: list[Object]

    def of_kind(self, kind: str) -> list[Object]:
        return [item for item in self.objects if item["kind"] == kind]

    @property
    def deployment(self) -> Object:
        (deployment,) = self.of_kind("Deployment")
        return deployment

    @property
    def account(self) -> str:
        return str(self.deployment["spec"]["template"]["spec"]["serviceAccountName"])

    def roles(self, binding_kind: str) -> list[Object]:
        """Return the roles that bindings of this kind grant to the workload's ServiceAccount."""
        bound = [
            (binding["roleRef"]["kind"], binding["roleRef"]["name"])
            for binding in self.of_kind(binding_kind)
            if any(subject["name"] == self.account for subject in binding["subjects"])
        ]
        by_name = {(item["kind"], item["metadata"]["name"]): item for item in self.objects}
        return [by_name[role] for role in bound]


def workloads() -> list[Workload]:
    shared = ("Namespace", "CustomResourceDefinition")
    return [
        Workload(key, [item for item in build(folder) if item["kind"] not in shared])
        for key, folder in WORKLOADS.items()
    ]


def crds() -> list[Object]:
    return [crd for path in sorted(CHECKOUT.glob("crds/*.yaml")) for crd in read(path)]


def build(folder: str) -> list[Object]:
    """Return the objects that kustomize builds from a folder under manifests/."""
    command = [programs.path("kubectl"), Path("kustomize"), MANIFESTS / folder]
    return parse(subprocess.check_output(command, encoding="utf-8"))


def crate(field: str) -> str:
    """Return a field of the lbsteward package from `cargo metadata`."""
    return str(_crate()[field])


@cache
def _crate() -> Object:
    command = ["cargo", "metadata", "--no-deps", "--format-version=1"]
    packages: list[Object] = json.loads(subprocess.check_output(command, cwd=CHECKOUT))["packages"]
    return next(package for package in packages if package["name"] == "lbsteward")
