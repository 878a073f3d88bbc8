"""Names the files of a release, and writes their tarballs and checksums."""

import gzip
import hashlib
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from manifests import sources
from manifests.documents import Files
from toolchain.errors import ToolError

# Maps the kernel's name for each architecture to the name that container images use.
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


@dataclass(frozen=True)
class Release:
    """The folder that holds a release's files."""

    folder: Path

    @property
    def version(self) -> str:
        return sources.crate("version")

    def archive(self, architecture: str) -> Path:
        return self._named(f"-linux-{architecture}.tar.gz")

    def image(self, architecture: str) -> Path:
        return self._named(f"-linux-{architecture}.image.tar")

    def sbom(self, architecture: str) -> Path:
        return self._named(f"-linux-{architecture}.cdx.json")

    def native(self, architecture: str) -> list[Path]:
        """Return the files that are specific to one architecture."""
        return [self.archive(architecture), self.image(architecture), self.sbom(architecture)]

    @property
    def chart(self) -> Path:
        return self._named(".tgz")

    @property
    def olm(self) -> Path:
        return self._named("-olm.tar.gz")

    @property
    def checksums(self) -> Path:
        return self.folder / "SHA256SUMS"

    @property
    def signature(self) -> Path:
        return self.folder / "SHA256SUMS.sigstore.json"

    def architectures(self) -> list[str]:
        """Return the architectures that have been packed. Fail if any of their files is missing."""
        found = [it for it in ARCHITECTURES.values() if any(map(Path.exists, self.native(it)))]
        if not found:
            raise ToolError(f"{self.folder} has no files of {self.version}; run `make dist`")
        for path in (path for it in found for path in self.native(it) if not path.exists()):
            raise ToolError(f"{path} is missing; run `make dist`")
        return found

    def write_checksums(self) -> None:
        native = [path for it in self.architectures() for path in self.native(it)]
        lines = (f"{sha256(it)}  {it.name}\n" for it in sorted([*native, self.chart, self.olm]))
        self.signature.unlink(missing_ok=True)
        self.checksums.write_text("".join(lines))

    def _named(self, ending: str) -> Path:
        return self.folder / f"lbsteward-{self.version}{ending}"


def sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@contextmanager
def staged(files: Files) -> Iterator[Path]:
    """Yield a temporary folder that holds these files."""
    with tempfile.TemporaryDirectory(prefix="lbsteward-release-") as folder:
        for name, text in files.items():
            path = Path(folder, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        yield Path(folder)


def write_tarball(archive: Path, folder: Path, under: str = "") -> None:
    """Pack a folder with fixed owners, modes and times, so that the checksum is reproducible."""

    def plain(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid = member.gid = member.mtime = 0
        member.uname = member.gname = ""
        member.mode = 0o755 if member.mode & 0o100 else 0o644
        return member

    with (
        gzip.GzipFile(archive, "wb", compresslevel=6, mtime=0) as compressed,
        tarfile.open(fileobj=compressed, mode="w") as tar,
    ):
        for path in sorted(folder.iterdir()):
            tar.add(path, Path(under, path.name), filter=plain)
