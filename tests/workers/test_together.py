from tests.support.servers import RedisServer
from tests.support.workers import run
from tracefield import ServerError
from tracefield.transport.server import Server
from tracefield.transport.together import run_together


def outcomes(server, commands):
    found = {}

    def attempt(position, command):
        try:
            found[position] = yield from server.call(*command)
        except ServerError as error:
            found[position] = type(error).__name__

    run_together([attempt(*entry) for entry in enumerate(commands)])
    return [found[position] for position in range(len(commands))]


def test_each_operation_gets_its_own_reply_or_error():
    with RedisServer() as redis:
        server = Server(redis.url, patience_seconds=0)
        run(server.link())
        commands = [(b"ECHO", n) if n % 3 else (b"NOSUCH",) for n in range(70)]
        assert outcomes(server, commands) == [
            b"%d" % n if n % 3 else "ServerError" for n in range(70)
        ]
        cut = [(b"ECHO", 1), (b"QUIT",), (b"ECHO", 2), (b"ECHO", 3)]
        assert outcomes(server, cut) == [b"1", b"OK", "Unavailable", "Unavailable"]
        assert outcomes(server, [(b"ECHO", 4)]) == [b"4"]
        server.close()
