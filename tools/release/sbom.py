"""Writes a CycloneDX bill of materials for the binary's crates and the image's other files.

The list of crates comes from `cargo tree`. A scanner would find no crates in the stripped binary,
and Cargo.lock also lists crates that only tests or other operating systems use.
"""

import importlib.metadata
import json
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import quote

from manifests.documents import Object
from release.commands import output_of
from release.files import sha256
from toolchain.cache import CHECKOUT

# A line of `cargo tree`: depth, name, version and licence.
BRANCH = re.compile(r"^(\d+)(\S+) v([^ |]+)[^|]*\|([^|]*)\|", re.MULTILINE)
LOCKED = re.compile(r'name = "(.+)"\nversion = "(.+)"\nsource = ".+"\nchecksum = "(.+)"')


def write(path: Path, binary: Path) -> None:
    (product, *crates), uses = _crates()
    product |= {"type": "application", "hashes": _hashes(sha256(binary))}
    document = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {"component": product},
        "components": [*crates, *_libraries(binary), _authorities()],
        "dependencies": [{"ref": ref, "dependsOn": sorted(used)} for ref, used in uses.items()],
    }
    path.write_text(json.dumps(document, indent=1) + "\n")


def _crates() -> tuple[list[Object], dict[str, set[str]]]:
    """Return the crates, lbsteward first, and the references of those that each one uses."""
    tree = output_of(
        *("cargo", "tree", "--locked", "--manifest-path", CHECKOUT / "Cargo.toml"),
        *("--package=lbsteward", "--edges=normal,no-proc-macro", "--color=never"),
        *("--prefix=depth", "--format={p}|{l}|"),
    )
    locked = LOCKED.findall((CHECKOUT / "Cargo.lock").read_text())
    checksums = {(name, version): checksum for name, version, checksum in locked}
    crates: dict[str, Object] = {}
    uses: dict[str, set[str]] = {}
    ancestors: list[str] = []
    for depth, name, version, licence in BRANCH.findall(tree):
        crate = _package("cargo", name, version)
        if licence:
            # Older crates write MIT/Apache-2.0, which SPDX does not allow.
            crate["licenses"] = [{"expression": re.sub(r" */ *", " OR ", licence)}]
        if checksum := checksums.get((name, version)):
            crate["hashes"] = _hashes(checksum)
        ref = crate["bom-ref"]
        crates[ref] = crate
        uses.setdefault(ref, set())
        del ancestors[int(depth) :]
        if ancestors:
            uses[ancestors[-1]].add(ref)
        ancestors.append(ref)
    return list(crates.values()), uses


def _libraries(binary: Path) -> list[Object]:
    """Return the shared libraries that the image copies from this machine.

    A library is listed as its Debian package if dpkg knows it, and otherwise as a file.
    """
    found = {}
    for path in map(Path, re.findall(r"=> (/\S+)", output_of("ldd", binary))):
        plain = {"type": "file", "name": path.name, "hashes": _hashes(sha256(path))}
        library = _debian_package(path) or plain
        found[library["name"]] = library
    return list(found.values())


def _debian_package(library: Path) -> Object | None:
    if not shutil.which("dpkg-query"):
        return None
    # The pattern matches whether the package says /lib or /usr/lib.
    search = ["dpkg-query", "--search", f"*/lib/{library.parent.name}/{library.name}"]
    owner = subprocess.run(search, capture_output=True, text=True).stdout.partition(": ")[0]
    if not owner:
        return None
    fields = "--showformat=${Package} ${Version} ${source:Package}"
    name, version, source = output_of("dpkg-query", "--show", fields, owner).split()
    system = dict(re.findall(r'^(\w+)="?([^"\n]*)', Path("/etc/os-release").read_text(), re.M))
    distro = f"{system['ID']}-{system.get('VERSION_ID', 'unstable')}"
    return _package(f"deb/{system['ID']}", name, version, f"?distro={distro}&upstream={source}")


def _authorities() -> Object:
    """Return the certifi package, which provides the image's CA certificates."""
    return _package("pypi", "certifi", importlib.metadata.version("certifi"))


def _package(kind: str, name: str, version: str, qualifiers: str = "") -> Object:
    purl = f"pkg:{kind}/{quote(name)}@{quote(version)}{qualifiers}"
    return {"type": "library", "bom-ref": purl, "name": name, "version": version, "purl": purl}


def _hashes(checksum: str) -> list[Object]:
    return [{"alg": "SHA-256", "content": checksum}]
