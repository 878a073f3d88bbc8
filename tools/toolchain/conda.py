"""Installs one package of conda-forge: `python conda.py NAME=VERSION PREFIX CACHE`."""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def install(spec: str, prefix: str, cache: str) -> None:
    records = await rattler.solve(
        ["conda-forge"],
        [spec],
        gateway=rattler.Gateway(cache_dir=Path(cache, "repodata")),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, Path(cache, "packages"), show_progress=False)


def main() -> int:
    try:
        asyncio.run(install(*sys.argv[1:]))
    except Exception as error:  # rattler's errors have no more specific base class.
        print(error, file=sys.stderr, flush=True)
        return 1
    return 0


if __name__ == "__main__":
    # rattler's threads can crash an interpreter that is shutting down, so skip the shutdown.
    os._exit(main())
