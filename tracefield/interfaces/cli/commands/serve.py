"""The HTTP API and the dashboard."""

import logging
import os
import re
from pathlib import Path

import click

from tracefield.core.errors import InvalidInput
from tracefield.interfaces.cli import output
from tracefield.interfaces.cli.app import chosen_url, command

_SOUND_TOKEN = re.compile(r"[A-Za-z0-9._~-]{16,}")


@command()
@click.argument("files", nargs=-1, type=click.Path(path_type=Path))
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8787,
    show_default=True,
    help="0 takes any free one.",
)
@click.option("--embedder", help="The missions' model, if it is not the default one.")
@click.option("--log-requests", is_flag=True, help="Print a line for each request to the API.")
def serve(
    files: tuple[Path, ...], host: str, port: int, embedder: str | None, log_requests: bool
) -> None:
    """Serve the dashboard and the HTTP API. Given exported FILES, show those, with no Redis.

    The server's token is drawn at each start, unless $TRACEFIELD_TOKEN gives it.
    """
    from tracefield.interfaces.http import serving, tokens

    given = os.environ.get("TRACEFIELD_TOKEN")
    if given and not _SOUND_TOKEN.fullmatch(given):
        raise InvalidInput(
            "$TRACEFIELD_TOKEN must be 16 or more ASCII letters, digits and '._~-'; "
            "unset it to have a token drawn"
        )
    token = given or tokens.draw_token()
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("tracefield.http.requests").setLevel("INFO" if log_requests else "WARNING")

    with serving.listen(host, port) as listener:
        address = serving.address_of(listener)

        def announce() -> None:
            # A token that outlives this process stays out of its output, which may be kept.
            link = f"{address}/" if given else f"{address}/?token={token}"
            which = "$TRACEFIELD_TOKEN" if given else "that token"
            output.report(
                {"url": address, "link": link, "token": None if given else token},
                f"Open {link}\nThe API is under /v1, and takes {which} as a bearer. Ctrl-C stops.",
            )
            if not serving.is_loopback(listener):
                output.say(f"Other machines can reach {host}; put TLS in front of it.", err=True)

        serving.serve(listener, token, chosen_url(), embedder, files, announce)
