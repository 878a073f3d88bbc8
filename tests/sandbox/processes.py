"""Manages the sandbox's child processes and their ports.

Each child logs to a file, and is killed when the sandbox exits.
"""

import ctypes
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from sandbox.errors import SandboxError

PR_SET_PDEATHSIG = 1
PATIENCE_SECONDS = 120
LOG_TAIL_LINES = 15


class Processes:
    """The child processes, by name.

    Start them from the main thread, because Linux kills a child when the thread that started it
    exits.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._children: dict[str, subprocess.Popen[bytes]] = {}
        self._reservations: list[socket.socket] = []

    def reserve_port(self) -> int:
        """Return a loopback port that stays reserved, even while its server restarts."""
        # Linux never assigns a bound port to a process that asks for any free port. A server that
        # sets SO_REUSEADDR can still listen on it, because this socket never listens.
        reservation = socket.socket()
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        self._reservations.append(reservation)
        return int(reservation.getsockname()[1])

    def start(
        self,
        name: str,
        command: Sequence[str | Path],
        environment: Mapping[str, str] | None = None,
    ) -> None:
        parent = os.getpid()
        prctl = ctypes.CDLL(None).prctl

        def die_with_parent() -> None:
            prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
            if os.getppid() != parent:
                os._exit(1)

        with self.log(name).open("ab") as log:
            self._children[name] = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self._folder,
                env={**os.environ, **(environment or {})},
                start_new_session=True,  # Ctrl-C reaches only the sandbox, which then stops these.
                preexec_fn=die_with_parent,
            )

    def is_started(self, name: str) -> bool:
        return name in self._children

    def stop(self, name: str, how: signal.Signals = signal.SIGKILL) -> int:
        """End a child, and return its exit status."""
        child = self._children[name]
        child.send_signal(how)
        try:
            status = child.wait(PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            raise SandboxError(f"{name} ignored {how.name}") from None
        del self._children[name]
        return status

    def close(self) -> None:
        for name in reversed(list(self._children)):
            self.stop(name)
        for reservation in self._reservations:
            reservation.close()

    def log(self, name: str) -> Path:
        return self._folder / f"{name}.log"

    def log_tail(self, name: str) -> str:
        lines = self.log(name).read_text(errors="replace").splitlines()
        return "\n".join([f"The log of {name} ends:", *lines[-LOG_TAIL_LINES:]])

    def check(self) -> None:
        """Fail if a child has exited by itself."""
        for name, child in self._children.items():
            if (status := child.poll()) is not None:
                raise SandboxError(f"{name} exited with status {status}. {self.log_tail(name)}")

    def wait_until(self, name: str, expectation: str, holds: Callable[[], bool]) -> None:
        """Wait until `holds` returns true.

        Fail on a timeout, or if any child exits. `name` and `expectation` form the error message,
        as in "etcd did not listen in time".
        """
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not holds():
            self.check()
            if time.monotonic() > deadline:
                raise SandboxError(f"{name} did not {expectation} in time. {self.log_tail(name)}")
            time.sleep(0.1)


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
