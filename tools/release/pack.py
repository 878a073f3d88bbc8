"""The `pack` command, which writes every file of a release for this machine's architecture."""

import platform
from pathlib import Path

from manifests import olm
from release import archive, installers, sbom
from release.commands import output_of
from release.files import ARCHITECTURES, Release
from toolchain.cache import CHECKOUT
from toolchain.errors import ToolError


def pack(binary: Path, folder: Path) -> None:
    release = Release(folder)
    version = release.version
    if not (architecture := ARCHITECTURES.get(platform.machine())):
        raise ToolError(f"cannot pack for {platform.machine()}")
    if (said := output_of(binary, "--version").strip()) != f"lbsteward {version}":
        raise ToolError(f"{binary} is not lbsteward {version}; it says {said!r}")

    folder.mkdir(parents=True, exist_ok=True)
    archive.write(release.archive(architecture), binary)
    output_of(CHECKOUT / "tools/image", binary, release.image(architecture))
    sbom.write(release.sbom(architecture), binary)
    installers.write_chart(release, "lbsteward")
    bundles = olm.bundle_images(f"lbsteward-bundle:{version}")
    files = installers.olm_files(f"lbsteward:{version}", bundles)
    installers.write_olm(release, files, olm.CATALOG_IMAGE)
    release.write_checksums()
    for path in (*release.native(architecture), release.chart, release.olm, release.checksums):
        print(f"{path.stat().st_size / 1000:8,.0f} kB  {path}")
