"""Runs a command that must not outlive the supervisor: `tether LOCK GRACE_SECONDS COMMAND...`.

Standard input is a pipe from the supervisor, so it ends even when that is killed with SIGKILL.
Linux's parent-death signal would do the same, but macOS has none. To stay small and quick to
start, this imports only the standard library.
"""

import os
import signal
import subprocess
import sys
import threading
import time


def end_group_when_input_ends(grace_seconds: float) -> None:
    os.read(sys.stdin.fileno(), 1)
    os.killpg(0, signal.SIGTERM)
    time.sleep(grace_seconds)
    os.killpg(0, signal.SIGKILL)


def main(lock: int, grace_seconds: float, command: list[str]) -> None:
    try:
        # The command holds the lock too, so that it is found even if this process is killed.
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=[lock])
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        threading.Thread(
            target=end_group_when_input_ends, args=[grace_seconds], daemon=True
        ).start()
        print(f"{command[0]} ended with status {process.wait()}", flush=True)
    except OSError as error:
        print(f"cannot run {command[0]}: {error}", flush=True)
    finally:
        # Whatever the command forked goes with it, such as a rewrite of Redis's files.
        os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main(int(sys.argv[1]), float(sys.argv[2]), sys.argv[3:])
