"""Every error that tracefield raises. A message gives the cause, the value and the remedy."""


class TracefieldError(Exception):
    """The base of every error that tracefield raises."""


class InvalidInput(TracefieldError, ValueError):
    """An argument or a file was refused. Nothing was appended."""


class LimitExceeded(InvalidInput):
    """Input is past one of the limits in `tracefield.core.limits`."""


class NotFound(TracefieldError, LookupError):
    """No such mission, node, pattern or event."""


class Conflict(TracefieldError):
    """The call contradicts the log: a taken id, a reused idempotency key, another embedder."""


class MissionClosed(Conflict):
    """The mission is complete, or the handle shows the past, so it takes no writes."""


class ClaimLost(Conflict):
    """The token no longer holds its resource."""


class EmbeddingError(TracefieldError):
    """A model could not be loaded, or gave vectors that cannot be stored."""


class DamagedLog(TracefieldError):
    """Stored data is not what was written, or is in a format that this version cannot read."""


class ServerError(TracefieldError):
    """Redis cannot be started, is unsafe for a log, or refused a command."""


class Unavailable(ServerError):
    """Redis is out of reach or out of room.

    If `may_have_landed`, repeating the call with `idempotency_key` makes the write exactly once.
    """

    def __init__(
        self, message: str, may_have_landed: bool = False, idempotency_key: str | None = None
    ) -> None:
        super().__init__(message)
        self.may_have_landed = may_have_landed
        self.idempotency_key = idempotency_key
