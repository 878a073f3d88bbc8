"""Packs the Helm chart and the OLM files, with the given image references filled in."""

import shutil

from manifests import chart, olm, sources
from manifests.documents import Files
from manifests.sources import MANIFESTS
from release.commands import pinned
from release.files import Release, staged, write_tarball
from toolchain.cache import CHECKOUT
from toolchain.errors import ToolError


def write_chart(release: Release, repository: str) -> None:
    values = (MANIFESTS / chart.CHART / "values.yaml").read_text()
    # Replace text instead of parsing the YAML, to keep the comments that `helm show values` prints.
    values = values.replace("  repository: lbsteward\n", f"  repository: {repository}\n")
    for name, text in chart.files().items():
        if not (path := MANIFESTS / name).is_file() or path.read_text(encoding="utf-8") != text:
            raise ToolError(f"manifests/{name} is stale; run `make manifests`")
    with staged({}) as folder:
        shutil.copytree(MANIFESTS / chart.CHART, folder, dirs_exist_ok=True)
        shutil.copy(CHECKOUT / "LICENSE", folder)
        (folder / "values.yaml").write_text(values)
        pinned("helm", "package", folder, "--destination", release.folder)


def olm_files(image: str, bundle_images: dict[str, str]) -> Files:
    """Return the files of the bundles and the catalog, by their paths under manifests/."""
    files: Files = {}
    for workload in sources.workloads():
        files |= olm.files(workload, image, bundle_images[workload.key])
    return files


def write_olm(release: Release, files: Files, catalog_image: str) -> None:
    by_hand = {"base/namespace.yaml": (MANIFESTS / "base/namespace.yaml").read_text()}
    for path in filter(lambda it: it.is_file(), (MANIFESTS / "catalog").iterdir()):
        text = path.read_text().replace(olm.CATALOG_IMAGE, catalog_image)
        by_hand[f"catalog/{path.name}"] = text
    with staged(files | by_hand) as folder:
        write_tarball(release.olm, folder, under=release.olm.name.removesuffix(".tar.gz"))
