"""Injecting an agent's finished output from a framework's hook.

An exception in a hook fails the user's whole run, and a hook that waits stalls it. So an output
that cannot be injected in time is kept in a file, with a warning, and sent again later.
"""

import asyncio
import json
import logging
import os
import threading
import time
import uuid
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tracefield import embedded
from tracefield.client.field import Field
from tracefield.client.tasks import text_of
from tracefield.core import checks
from tracefield.core.errors import EmbeddingError, ServerError, TracefieldError, Unavailable
from tracefield.transport.modes import Sync

if TYPE_CHECKING:
    from tracefield.client.mission import Mission

WAIT_SECONDS = 12.0
_MAY_PASS = (ServerError, EmbeddingError)
_WAITING, _REFUSED = ".json", ".refused"

logger = logging.getLogger("tracefield")

# The arguments of an inject: text, agent_id and idempotency_key.
Output = dict[str, str]


class Outbox:
    """Works with a sync or an async mission. A hook waits for Redis `wait_seconds` at most."""

    def __init__(self, mission: "Mission[Any]", wait_seconds: float = WAIT_SECONDS) -> None:
        self._mission = mission
        self._wait_seconds = checks.number("wait_seconds", wait_seconds, 0, 86_400, above=True)
        # By incarnation, so that nothing reaches another mission that has the same id.
        self.folder = embedded.home() / "outbox" / mission._handle.stream.incarnation

    def share(self, agent_id: str, result: object) -> None:
        """Inject `result` unless it is empty, and then whatever was kept earlier."""
        if (text := text_of(result)) is None:
            return
        output = {"text": text, "agent_id": agent_id, "idempotency_key": uuid.uuid4().hex}
        sent: Future[None] = Future()
        sender = threading.Thread(target=self._send_all, args=(output, sent), daemon=True)
        sender.start()
        sender.join(self._wait_seconds)
        if not sent.done():
            self._keep(output, Unavailable(f"it took over {self._wait_seconds:g} seconds"))
        elif error := sent.exception():
            self._keep(output, error)

    async def share_async(self, agent_id: str, result: object) -> None:
        await asyncio.to_thread(self.share, agent_id, result)

    def deliver(self) -> int:
        """Inject the outputs that were kept, oldest first, each once. Returns how many."""
        delivered = 0
        for path in sorted(self.folder.glob(f"*{_WAITING}")):
            try:
                self._send(json.loads(path.read_bytes()))
                path.unlink()
                delivered += 1
            except FileNotFoundError:  # Another process has just delivered it.
                continue
            except _MAY_PASS:
                raise
            except (TracefieldError, ValueError) as error:
                refused = path.replace(path.with_suffix(_REFUSED))
                logger.warning("The output kept in %s was refused: %s", refused, error)
        return delivered

    def _send(self, output: Output) -> None:
        arguments: dict[str, Any] = output
        Sync().run(Field.inject.steps(self._mission.field, **arguments))

    def _send_all(self, output: Output, sent: Future[None]) -> None:
        try:
            self._send(output)
        except Exception as error:
            sent.set_exception(error)
            return
        sent.set_result(None)
        try:
            self.deliver()
        except (TracefieldError, OSError) as error:
            logger.warning("Outputs are still kept in %s: %s", self.folder, error)

    def _keep(self, output: Output, cause: BaseException) -> None:
        may_pass = isinstance(cause, _MAY_PASS)
        name = f"{time.time_ns()}-{output['idempotency_key']}"
        path = self.folder / (name + (_WAITING if may_pass else _REFUSED))
        what = f"The output of {checks.shown(output['agent_id'])} is not in {self._mission!r}"
        try:
            _write_whole(path, json.dumps(output))
        except OSError as error:
            failure = Unavailable(
                f"{what} ({cause}), and cannot be kept ({error}); set TRACEFIELD_HOME to a folder "
                "that you can write to. The output is this error's `result`"
            )
            vars(failure)["result"] = output["text"]
            raise failure from error
        fate = "the next hook that reaches Redis sends it" if may_pass else "it is not sent again"
        # Less the remedy of an idempotency key, which this class applies itself.
        reason = cause.__cause__ if getattr(cause, "idempotency_key", None) else cause
        logger.warning("%s: %s. It is kept in %s; %s.", what, reason, path, fate)


def handed_over(text: str | None, arguments: object) -> str:
    """The output of an agent that hands off: what it said, and what it gave the handoff."""
    return "\n\n".join(part for part in (text, text_of(arguments or None)) if part)


def _write_whole(path: Path, text: str) -> None:
    for folder in (path.parents[2], path.parents[1], path.parent):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    with partial.open("w") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
