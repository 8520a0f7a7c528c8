"""Installs a conda package: `download CHANNEL REQUIREMENT PREFIX`.

This is a process of its own because py-rattler sometimes crashes as the interpreter exits.
Progress goes to standard error, and the reason for a failure to standard output.
"""

import asyncio
import os
import shutil
import signal
import sys
from pathlib import Path


async def install(channel: str, requirement: str, prefix: Path) -> None:
    import rattler

    # Inside the prefix, so that nothing of an interrupted download is left for the next.
    scratch = prefix / "download"
    records = await rattler.solve(
        [channel],
        [requirement],
        gateway=rattler.Gateway(cache_dir=scratch / "index", show_progress=True),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=scratch / "packages", show_progress=True)
    shutil.rmtree(scratch, ignore_errors=True)


def main(channel: str, requirement: str, prefix: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        asyncio.run(install(channel, requirement, Path(prefix)))
    except Exception as error:
        print(error, flush=True)
        os._exit(1)
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
