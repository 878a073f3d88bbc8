"""Writes the generated files under manifests/ and docs/, or checks that they are up to date."""

import argparse
import sys
from pathlib import Path

from manifests import chart, olm, reference, sources
from manifests.documents import Files, dump
from manifests.sources import MANIFESTS
from toolchain import errors
from toolchain.cache import CHECKOUT

# These folders hold only generated files, so any other file in them is removed.
OWNED_FOLDERS = (*chart.GENERATED, *olm.GENERATED)


def _sync(root: Path, files: Files, folders: tuple[str, ...], check: bool) -> list[Path]:
    """Return the paths whose content differs from `files`. Unless `check` is set, update them."""
    wanted = {root / name: text.encode() for name, text in files.items()}
    found = {path for folder in folders for path in (root / folder).rglob("*")}
    present = {path: path.read_bytes() for path in found | set(wanted) if path.is_file()}
    stale = sorted(path for path in {*wanted, *present} if wanted.get(path) != present.get(path))
    if not check:
        for path in stale:
            if path in wanted:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(wanted[path])
            else:
                path.unlink()
    return stale


def _crd_list() -> str:
    """Return the content of crds/Kustomization, which lists the CRDs.

    The file name has no extension, so that `kubectl apply -f crds/` skips it.
    """
    names = sorted(path.name for path in CHECKOUT.glob("crds/*.yaml"))
    head = {"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization"}
    return dump(head | {"resources": names})


def main() -> None:
    version = sources.crate("version")
    parser = argparse.ArgumentParser(prog="manifests", description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing; fail if any is stale")
    parser.add_argument("--image", default=f"lbsteward:{version}", help="the image in the bundles")
    parser.add_argument("--bundle-image", default=f"lbsteward-bundle:{version}")
    parser.add_argument("--nodes-bundle-image", help="default: the bundle image, with -nodes added")
    options = parser.parse_args()
    if "@" in options.bundle_image and not options.nodes_bundle_image:
        parser.error("a --bundle-image named by digest needs --nodes-bundle-image too")
    bundle_images = olm.bundle_images(options.bundle_image)
    if options.nodes_bundle_image:
        bundle_images["nodes"] = options.nodes_bundle_image

    # Write this file first, because the base kustomization includes it.
    stale = _sync(CHECKOUT, {"crds/Kustomization": _crd_list()}, (), options.check)
    files = chart.files()
    for workload in sources.workloads():
        files |= olm.files(workload, options.image, bundle_images[workload.key])
    stale += _sync(MANIFESTS, files, OWNED_FOLDERS, options.check)
    manual = {"docs/reference/api.md": reference.page(sources.crds())}
    stale += _sync(CHECKOUT, manual, (), options.check)
    if options.check and stale:
        names = "".join(f"\n  {path.relative_to(CHECKOUT)}" for path in stale)
        sys.exit(f"error: run `make manifests`; these are stale:{names}")


if __name__ == "__main__":
    with errors.reported():
        main()
