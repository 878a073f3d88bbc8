"""Runs the operator as a child process against a sandbox."""

import signal
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from sandbox.errors import SandboxError
from sandbox.stack import Sandbox

NAME = "lbsteward"


class Operator:
    def __init__(self, sandbox: Sandbox, binary: Path) -> None:
        self._sandbox = sandbox
        self._binary = binary
        self._port = sandbox.processes.reserve_port()
        self.address = f"127.0.0.1:{self._port}"

    def install_crds(self) -> None:
        sandbox = self._sandbox
        crds = sandbox.output_of(self._binary, "crds")
        sandbox.kubectl("apply", "--server-side", "-f", "-", stdin=crds)
        sandbox.kubectl("wait", "--for=condition=Established", "crd", "--all")
        sandbox.cluster.restart_garbage_collector()

    def start(self) -> None:
        flags = ["--platform", "aws", "--drift-interval", "5s", "--metrics-addr", self.address]
        processes = self._sandbox.processes
        processes.start(NAME, [self._binary, "run", *flags], self._sandbox.environment)
        processes.wait_until(NAME, "become ready", self._is_ready)

    def stop(self) -> None:
        status = self._sandbox.processes.stop(NAME, signal.SIGTERM)
        if status != 0:
            raise SandboxError(f"{NAME} answered SIGTERM with exit status {status}")

    def _is_ready(self) -> bool:
        with closing(HTTPConnection("127.0.0.1", self._port, timeout=5)) as connection:
            try:
                connection.request("GET", "/readyz")
                return connection.getresponse().status == 200
            except (OSError, HTTPException):
                return False
