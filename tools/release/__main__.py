"""The release tool's command line. The `run` script starts it inside the virtual environment."""

import argparse
from pathlib import Path

from manifests import sources
from release import pack, publish
from toolchain import errors


def _check_tag(tag: str) -> None:
    if tag != (expected := f"v{sources.crate('version')}"):
        raise errors.ToolError(f"the tag is {tag}, but Cargo.toml's version needs {expected}")


def _path(text: str) -> Path:
    return Path(text).absolute()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="tools/release/run")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    command = commands.add_parser("check-tag", help="fail unless the tag matches this version")
    command.add_argument("tag")
    command.set_defaults(run=_check_tag)

    command = commands.add_parser("pack", help="write a release's files for this architecture")
    command.add_argument("binary", type=_path, help="an lbsteward built from this checkout")
    command.add_argument("folder", type=_path)
    command.set_defaults(run=pack.pack)

    command = commands.add_parser("publish", help="push and sign what pack wrote")
    command.add_argument(
        "folder", type=_path, help="the output of pack, for one or both architectures"
    )
    command.add_argument("registry", help="the HOST/PATH prefix of the repositories to push to")
    signer = command.add_mutually_exclusive_group(required=True)
    signer.add_argument("--key", help="sign with this cosign key, without a transparency log")
    signer.add_argument(
        "--keyless",
        dest="key",
        action="store_const",
        const=None,
        help="sign with an OIDC identity, in Sigstore's public transparency log",
    )
    command.add_argument(
        "--opm-image",
        metavar="IMAGE",
        help="the catalog's base image (default: the one in manifests/catalog/Dockerfile)",
    )
    command.set_defaults(run=publish.publish)
    return parser


def main() -> None:
    arguments = vars(_parser().parse_args())
    with errors.reported():
        arguments.pop("run")(**arguments)


if __name__ == "__main__":
    main()
