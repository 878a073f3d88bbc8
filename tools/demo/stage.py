"""Helpers for the demo, which print numbered steps, kubectl commands and the tags in AWS."""

import os
import shlex
import sys
import textwrap
from collections import Counter
from collections.abc import Callable

from demo import lbsteward
from demo.balancers import Balancer, Balancers, Part, Tags
from sandbox.errors import SandboxError
from sandbox.stack import Sandbox

BOLD, DIM, GREEN = "1", "2", "32"
PROVIDER_TAG_PREFIX = "kubernetes.io/"


def say(text: str, style: str | None = None) -> None:
    styled = style and sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    print(f"\033[{style}m{text}\033[0m" if styled else text, flush=True)


def require(holds: bool, failure: str) -> None:
    if not holds:
        raise SandboxError(failure)


class Stage:
    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox = sandbox
        self.aws = Balancers(sandbox.aws_endpoint)
        self._steps = 0

    def step(self, title: str) -> None:
        self._steps += 1
        say(f"\n{self._steps}. {title}", BOLD)

    def kubectl(self, command: str) -> None:
        """Show a command, run it, and show what it printed."""
        say(f"   $ kubectl {command}", DIM)
        for line in self.sandbox.kubectl(*shlex.split(command)).splitlines():
            say(f"   {line}")

    def refusal_of(self, command: str) -> str:
        """Run a kubectl command, and return its error message, or "" if it succeeds."""
        try:
            self.sandbox.kubectl(*shlex.split(command))
        except SandboxError as error:
            return str(error).partition(" failed: ")[2]
        return ""

    def show_refusal(self, command: str) -> None:
        say(f"   $ kubectl {command}", DIM)
        refusal = self.refusal_of(command)
        require(bool(refusal), f"kubectl {command} was not refused")
        say(textwrap.indent(textwrap.fill(refusal, 100, break_on_hyphens=False), "   "))

    def wait_until(self, expectation: str, holds: Callable[[], bool]) -> None:
        self.sandbox.processes.wait_until(lbsteward.NAME, expectation, holds)

    def show_tags(self) -> list[Balancer]:
        """Read the tags from AWS and print them. Resources with equal tags share a line."""
        balancers = self.aws.read()
        for balancer in balancers:
            kinds_by_tags: dict[str, Counter[str]] = {}
            for part in balancer.parts:
                tags = " ".join(f"{key}={value}" for key, value in sorted(user_tags(part).items()))
                kinds_by_tags.setdefault(tags, Counter())[part.kind] += 1
            name = balancer.service.partition("/")[2]
            for tags, kinds in kinds_by_tags.items():
                parts = ", ".join(kind if n == 1 else f"{n} {kind}s" for kind, n in kinds.items())
                say(f"   AWS  {name:<10}  {tags}  ({parts})", GREEN)
        return balancers


def user_tags(part: Part) -> Tags:
    """Return a resource's tags without the cloud provider's ownership tags."""
    return {k: v for k, v in part.tags.items() if not k.startswith(PROVIDER_TAG_PREFIX)}
