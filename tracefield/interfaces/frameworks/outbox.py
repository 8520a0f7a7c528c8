"""Injecting an agent's finished output from a framework's hook.

An exception in a hook fails the user's whole run, and a hook that waits stalls it. So an output
that cannot be injected in time is kept in a file, with a warning, and sent again later.

Erasing and deleting remove the files on their own machine. On any other, the next hook
removes what was erased or purged.
"""

import asyncio
import json
import logging
import threading
import uuid
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any

from tracefield.client import injecting
from tracefield.client.calls import ANONYMOUS
from tracefield.client.field import Field
from tracefield.client.patterns import Entry
from tracefield.client.tasks import text_of
from tracefield.core import checks
from tracefield.core.errors import (
    EmbeddingError,
    InvalidInput,
    NotFound,
    ServerError,
    TracefieldError,
    Unavailable,
)
from tracefield.core.events import pattern_id, pattern_number
from tracefield.core.state import State
from tracefield.embedded.kept_outputs import REFUSED, WAITING, KeptOutputs
from tracefield.transport.modes import Sync

if TYPE_CHECKING:
    from tracefield.client.mission import Mission

WAIT_SECONDS = 12.0
# A mission that is not found may be on its way back from a backup.
_MAY_PASS = (ServerError, EmbeddingError, NotFound)

logger = logging.getLogger("tracefield")

# The arguments of an inject: text, agent_id and idempotency_key.
Output = dict[str, str]


class Outbox:
    """Works with a sync or an async mission. A hook waits for Redis `wait_seconds` at most."""

    def __init__(self, mission: "Mission[Any]", wait_seconds: float = WAIT_SECONDS) -> None:
        self._mission = mission
        self._wait_seconds = checks.number("wait_seconds", wait_seconds, 0, 86_400, above=True)
        self._kept = KeptOutputs(mission._handle.stream.incarnation)
        self.folder = self._kept.folder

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
        self._discard_erased()
        delivered = 0
        for path in self._kept.waiting():
            try:
                self._send(json.loads(path.read_bytes()))
                path.unlink()
                delivered += 1
            except FileNotFoundError:  # Another process has just delivered it.
                continue
            except _MAY_PASS:
                raise
            except (TracefieldError, ValueError) as error:
                refused = path.replace(path.with_suffix(REFUSED))
                logger.warning("The output kept in %s was refused: %s", refused, error)
        return delivered

    def _discard_erased(self) -> bool:
        """Delete the kept text that the mission has erased. Returns whether that is all text."""
        kept_ids = self._kept.pattern_ids()

        def erased(state: State) -> list[str] | None:
            return None if state.purged else [id for id in kept_ids if _is_erased(state, id)]

        erased_ids = Sync().run(self._mission._handle.read(erased))
        if erased_ids is None:
            self._kept.discard()
        for id in erased_ids or ():
            self._kept.discard(id)
        return erased_ids is None

    def _send(self, output: Output) -> None:
        arguments: dict[str, Any] = output
        Sync().run(Field.inject.steps(self._mission.field, **arguments))

    def _send_all(self, output: Output, sent: Future[None]) -> None:
        try:
            if self._discard_erased():
                logger.warning("%s, which is purged; it is dropped.", self._missing(output))
            else:
                self._send(output)
        except Exception as error:
            sent.set_exception(error)
            return
        sent.set_result(None)
        try:
            if self._kept.waiting():
                self.deliver()
        except (TracefieldError, OSError) as error:
            logger.warning("Outputs are still kept in %s: %s", self.folder, error)

    def _keep(self, output: Output, cause: BaseException) -> None:
        may_pass = isinstance(cause, _MAY_PASS)
        what, suffix = self._missing(output), WAITING if may_pass else REFUSED
        try:
            path = self._kept.keep(_pattern_id(output["text"]), json.dumps(output), suffix)
        except OSError as error:
            failure = Unavailable(
                f"{what} ({cause}), and cannot be kept ({error}); set TRACEFIELD_HOME to a folder "
                "that you can write to. The output is this error's `result`"
            )
            vars(failure)["result"] = output["text"]
            raise failure from error
        fate = "the next hook that reaches Redis sends it" if may_pass else "it is not sent again"
        if isinstance(cause, NotFound):
            fate = "it is sent only if Redis is restored from a backup, so otherwise delete it"
        # Less the remedy of an idempotency key, which this class applies itself.
        reason = cause.__cause__ if getattr(cause, "idempotency_key", None) else cause
        logger.warning("%s: %s. It is kept in %s; %s.", what, reason, path, fate)

    def _missing(self, output: Output) -> str:
        agent_id, mission_id = checks.shown(output["agent_id"]), self._mission.id
        return f"The output of {agent_id} is not in mission {mission_id!r}"


def handed_over(text: str | None, arguments: object) -> str:
    """The output of an agent that hands off: what it said, and what it gave the handoff."""
    return "\n\n".join(part for part in (text, text_of(arguments or None)) if part)


def _pattern_id(text: str) -> str:
    try:
        content_hash = injecting.checked(Entry(text), ANONYMOUS, 1.0, []).event.content_hash
    except InvalidInput:  # No pattern can have this text.
        content_hash = bytes(32)
    return pattern_id(pattern_number(content_hash))


def _is_erased(state: State, id: str) -> bool:
    row = state.field.rows.get(int(id, 16))
    return row is not None and not state.field.patterns[row].payloads
