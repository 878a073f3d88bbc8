"""The `publish` command, which pushes and signs the files that `pack` wrote.

It packs the chart and the OLM files again, so that they refer to the pushed images.
"""

import re
from pathlib import Path

from manifests import olm
from manifests.documents import Files
from release import images, installers, signing
from release.commands import pinned
from release.files import Release
from toolchain.errors import ToolError


def publish(folder: Path, registry: str, key: str | None, opm_image: str | None) -> None:
    # A GitHub owner's name may contain capitals, but an image repository's name may not.
    registry = registry.lower().rstrip("/")
    # If the first segment is not a host name, crane would treat it as a Docker Hub user.
    if not re.fullmatch(r"(localhost|[\w-]+[.:][\w.:-]+)(/[\w.-]+)*", registry):
        raise ToolError(f"{registry!r} is not a registry; write HOST or HOST/PATH")
    release = Release(folder)
    architectures = release.architectures()
    # Pack the chart first, so that stale generated files fail the command before anything is
    # pushed.
    installers.write_chart(release, f"{registry}/lbsteward")

    with signing.signer(key) as signer:
        tag = f"{registry}/lbsteward:{release.version}"
        parts = [images.push_archive(release.image(it), f"{tag}-{it}") for it in architectures]
        image = images.push_index(parts, tag)
        *bundles, catalog = _push_olm(release, registry, image, opm_image)
        for reference in (image, *bundles, catalog, _push_chart(release, registry)):
            signer.sign_image(reference)
            print(reference, flush=True)
        release.write_checksums()
        signer.sign_file(release.checksums, release.signature)
    # Move this tag last, because subscribed clusters upgrade as soon as it moves.
    pinned("crane", "copy", catalog, f"{registry}/{olm.CATALOG_IMAGE}")


def _push_chart(release: Release, registry: str) -> str:
    # Helm needs a flag to use plain HTTP with a local registry. crane and cosign do so by default.
    is_local = re.match(r"(localhost|127\.0\.0\.1)(:|/|$)", registry)
    pinned(
        "helm", "push", release.chart, f"oci://{registry}/charts", f"--plain-http={bool(is_local)}"
    )
    repository = f"{registry}/charts/lbsteward"
    return f"{repository}@{pinned('crane', 'digest', f'{repository}:{release.version}')}"


def _push_olm(release: Release, registry: str, image: str, opm_image: str | None) -> list[str]:
    """Push the bundles and the catalog. Return their references, with the catalog's last."""
    tags = olm.bundle_images(f"{registry}/lbsteward-bundle:{release.version}")
    files = installers.olm_files(image, tags)
    bundles = {
        key: images.push_bundle(_inside(package.folder, files), tags[key])
        for key, package in olm.PACKAGES.items()
    }
    # Generate the files again, so that the catalog refers to the pushed bundles by digest.
    files = installers.olm_files(image, bundles)
    installers.write_olm(release, files, f"{registry}/{olm.CATALOG_IMAGE}")
    tag = f"{registry}/lbsteward-catalog:{release.version}"
    parts = [
        images.push_catalog(_inside("catalog", files), opm_image, it, f"{tag}-{it}")
        for it in release.architectures()
    ]
    return [*bundles.values(), images.push_index(parts, tag)]


def _inside(folder: str, files: Files) -> Files:
    prefix = f"{folder}/"
    return {name.removeprefix(prefix): it for name, it in files.items() if name.startswith(prefix)}
