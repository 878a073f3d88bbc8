"""The sandbox's command line, inside the virtual environment that `run` has built."""

import argparse
import shutil
import signal
import sys
from pathlib import Path
from types import FrameType

from sandbox import demo, serve, stack, tools, up
from sandbox.errors import SandboxError


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tests/sandbox/run",
        description="A Kubernetes control plane and a stand-in for AWS, on loopback ports.",
        epilog=f"LBSTEWARD_TEST_KUBERNETES chooses the version of Kubernetes ({tools.KUBERNETES}).",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    command = commands.add_parser("fetch", help="fetch the pinned tools into .cache/")
    command.set_defaults(run=tools.fetch)

    command = commands.add_parser(
        "serve",
        help="run a sandbox for a test harness",
        description="Prints one line of JSON when ready, and stops when standard input closes. "
        "The lines restart-apiserver and restart-garbage-collector are answered with ok.",
    )
    command.add_argument("--no-cloud-provider", dest="cloud_provider", action="store_false")
    command.add_argument("--no-garbage-collector", dest="garbage_collector", action="store_false")
    command.add_argument(
        "--lb-controller",
        action="store_true",
        help="also run a stand-in each for EKS Auto Mode and the AWS Load Balancer Controller, "
        "or the real controller if LBSTEWARD_TEST_LBC is the path of its binary",
    )
    command.add_argument(
        "--openshift",
        action="store_true",
        help="also install OpenShift's kinds, and run a stand-in for its ingress operator",
    )
    command.set_defaults(run=serve.serve)

    for name, run, summary in (
        ("demo", demo.play, "play the tagging story, and check each step against AWS"),
        ("up", up.stay_up, "run a sandbox and the operator until Ctrl-C"),
    ):
        command = commands.add_parser(name, help=summary)
        command.add_argument("binary", type=_program, help="the lbsteward binary")
        command.set_defaults(run=run)
    return parser


def _program(path: str) -> Path:
    if not (found := shutil.which(path)):
        raise argparse.ArgumentTypeError(f"{path} is not a program; build it with cargo build")
    return Path(found).resolve()


def _unwind(number: int, _: FrameType | None) -> None:
    sys.exit(128 + number)


def main() -> None:
    arguments = vars(_parser().parse_args())
    for stop_signal in stack.STOP_SIGNALS:
        signal.signal(stop_signal, _unwind)
    try:
        arguments.pop("run")(**arguments)
    except SandboxError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
