"""Pushes images with crane, which needs no container engine.

Each function returns a reference by digest, so that later steps do not depend on a tag.
"""

import re
from pathlib import Path

from manifests.documents import Files, parse
from manifests.sources import MANIFESTS
from release.commands import output_of, pinned
from release.files import staged, write_tarball


def push_archive(archive: Path, tag: str) -> str:
    with staged({}) as layout:
        output_of("tar", "-xf", archive, "-C", layout)
        return pinned("crane", "push", layout, tag)


def push_index(images: list[str], tag: str) -> str:
    return pinned("crane", "index", "append", *(f"--manifest={it}" for it in images), "-t", tag)


def push_bundle(files: Files, tag: str) -> str:
    """Push the image that a bundle's Dockerfile would build.

    A bundle contains no programs, so one image works on every architecture.
    """
    (metadata,) = parse(files["metadata/annotations.yaml"])
    labels = (f"--label={key}={value}" for key, value in metadata["annotations"].items())
    content = {name: text for name, text in files.items() if name != "Dockerfile"}
    image = _append(content, tag, "--oci-empty-base")
    return pinned("crane", "mutate", image, *labels, "--set-platform=linux/amd64", "-t", tag)


def push_catalog(files: Files, base: str | None, architecture: str, tag: str) -> str:
    """Push the image that the catalog's Dockerfile would build, but without opm's cache. opm builds
    the cache when it starts.
    """
    (default,) = re.findall(r"^FROM (\S+)", (MANIFESTS / "catalog/Dockerfile").read_text())
    image = _append(files, tag, f"--base={base or default}", f"--platform=linux/{architecture}")
    settings = (
        "--label=operators.operatorframework.io.index.configs.v1=/configs",
        "--entrypoint=/bin/opm",
        "--cmd=serve,/configs",
    )
    return pinned("crane", "mutate", image, *settings, "-t", tag)


def _append(files: Files, tag: str, *flags: str) -> str:
    with staged(files) as folder, staged({}) as work:
        write_tarball(work / "layer.tar.gz", folder)
        return pinned("crane", "append", *flags, "-f", work / "layer.tar.gz", "-t", tag)
