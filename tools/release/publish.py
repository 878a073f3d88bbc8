"""`publish`: pushes what `pack` wrote, packs the chart and OLM's files again so that they name what
was pushed, and signs it all."""

import re
from pathlib import Path

from manifests import olm
from manifests.documents import Files
from release import images, installers, signing
from release.commands import pinned
from release.files import Release
from toolchain.errors import ToolError


def publish(folder: Path, registry: str, key: str | None, opm_image: str | None) -> None:
    # GitHub's names may have capitals, and a repository's may not.
    registry = registry.lower().rstrip("/")
    # crane would take a first part that is no host for a user of Docker Hub.
    if not re.fullmatch(r"(localhost|[\w-]+[.:][\w.:-]+)(/[\w.-]+)*", registry):
        raise ToolError(f"{registry!r} is not a registry; write HOST or HOST/PATH")
    release = Release(folder)
    architectures = release.architectures()
    # First, so that a stale checkout stops this before anything is pushed.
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
    # Last, as subscribed clusters upgrade when this tag moves.
    pinned("crane", "copy", catalog, f"{registry}/{olm.CATALOG_IMAGE}")


def _push_chart(release: Release, registry: str) -> str:
    # crane and cosign make this exception by themselves.
    is_local = re.match(r"(localhost|127\.0\.0\.1)(:|/|$)", registry)
    pinned(
        "helm", "push", release.chart, f"oci://{registry}/charts", f"--plain-http={bool(is_local)}"
    )
    repository = f"{registry}/charts/lbsteward"
    return f"{repository}@{pinned('crane', 'digest', f'{repository}:{release.version}')}"


def _push_olm(release: Release, registry: str, image: str, opm_image: str | None) -> list[str]:
    """Return the references of the bundles, and last of the catalog."""
    tags = olm.bundle_images(f"{registry}/lbsteward-bundle:{release.version}")
    files = installers.olm_files(image, tags)
    bundles = {
        key: images.push_bundle(_inside(package.folder, files), tags[key])
        for key, package in olm.PACKAGES.items()
    }
    # Again, now that the catalog can name the bundles by digest.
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
