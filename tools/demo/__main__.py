"""The demo's command line. The `run` script starts it inside the virtual environment."""

import argparse
import shutil
from pathlib import Path

from demo import story, up
from sandbox import stack
from toolchain import errors


def _program(path: str) -> Path:
    if not (found := shutil.which(path)):
        raise argparse.ArgumentTypeError(f"{path} is not a program; build it with cargo build")
    return Path(found).resolve()


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/demo/run")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, run, summary in (
        ("play", story.play, "run the demo's steps, and check each step against AWS"),
        ("up", up.stay_up, "run a sandbox and the operator until Ctrl-C"),
    ):
        command = commands.add_parser(name, help=summary)
        command.add_argument("binary", type=_program, help="the lbsteward binary")
        command.set_defaults(run=run)
    arguments = parser.parse_args()
    stack.unwind_on_signals()
    with errors.reported():
        arguments.run(arguments.binary)


if __name__ == "__main__":
    main()
