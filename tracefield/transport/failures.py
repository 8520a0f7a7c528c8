"""What a failed command means: whether waiting can help, and what to tell the user."""

from redis import exceptions

from tracefield.core.errors import ServerError, Unavailable


def may_pass(error: BaseException | None) -> bool:
    if isinstance(error, exceptions.AuthenticationError | exceptions.AuthorizationError):
        return False
    passing = (
        exceptions.ConnectionError,
        exceptions.TimeoutError,
        exceptions.ClusterError,
        exceptions.ReadOnlyError,
        OSError,
    )
    return isinstance(error, passing) or is_migrating(error) or str(error).startswith("BUSY ")


def is_migrating(error: BaseException | None) -> bool:
    """Whether a cluster refused a command because its keys are between two nodes."""
    in_script = "Script attempted to access a non local key", "during rehashing of slot"
    return isinstance(error, exceptions.AskError | exceptions.TryAgainError) or (
        isinstance(error, exceptions.ResponseError) and any(s in str(error) for s in in_script)
    )


def explain(error: BaseException | None, where: str, may_have_landed: bool) -> ServerError:
    if isinstance(error, exceptions.OutOfMemoryError):
        return Unavailable(
            f"{where} is out of memory; raise its maxmemory, or export and delete finished "
            "missions",
            may_have_landed,
        )
    if str(error).startswith("MISCONF"):
        return Unavailable(
            f"{where} cannot write to its disk, which may be full: {error}", may_have_landed
        )
    if isinstance(error, exceptions.AuthenticationError):
        return ServerError(f"{where} refused the login; check the URL's user and password")
    if is_migrating(error):
        return Unavailable(
            f"{where} is moving these keys to another node; try again when it has finished, "
            "or mend a stuck move with `redis-cli --cluster fix`",
            may_have_landed,
        )
    if may_pass(error):
        return Unavailable(
            f"{where} is out of reach ({str(error).rstrip('.')}); check the URL, and that "
            "the server runs and has disk space",
            may_have_landed,
        )
    return ServerError(f"{where} refused a command: {error}")
