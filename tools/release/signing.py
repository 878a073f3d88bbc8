"""Signs images and files with cosign.

With a key, nothing is sent to Sigstore. Without a key, cosign signs with an OIDC identity and
records the signature in Sigstore's public log.
"""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from release.files import staged
from toolchain import programs
from toolchain.errors import ToolError

# These configurations list no services and no authorities, so cosign does not contact Sigstore.
NO_SERVICES = {
    "signing-config": {"mediaType": "application/vnd.dev.sigstore.signingconfig.v0.2+json"},
    "trusted-root": {"mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1"},
}


@dataclass(frozen=True)
class Signer:
    flags: list[str]

    def sign_image(self, reference: str) -> None:
        self._cosign("sign", "--recursive", reference)

    def sign_file(self, file: Path, signature: Path) -> None:
        self._cosign("sign-blob", f"--bundle={signature}", str(file))

    def _cosign(self, command: str, *arguments: str) -> None:
        # Do not capture standard error, because cosign may prompt there for a password or a login.
        line = [str(programs.path("cosign")), command, "--yes", *self.flags, *arguments]
        if subprocess.call(line, stdout=subprocess.DEVNULL) != 0:
            raise ToolError(f"could not sign {arguments[-1]}")


@contextmanager
def signer(key: str | None) -> Iterator[Signer]:
    if key is None:
        yield Signer([])
        return
    with staged({flag: json.dumps(it) for flag, it in NO_SERVICES.items()}) as folder:
        yield Signer([f"--key={key}", *(f"--{flag}={folder / flag}" for flag in NO_SERVICES)])
