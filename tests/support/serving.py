"""Real HTTP servers that a test or a benchmark owns, and a browser to look at them."""

import asyncio
import contextlib
import json
import os
import shutil
import subprocess
import sys
import threading

import requests

import tracefield
from tracefield.interfaces.http import serving
from tracefield.interfaces.http.service import Service

OWNER_TOKEN = "the-owner-token-0123456789"
# Without these, Chromium calls its maker's servers at every start.
_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


class Api:
    """Calls one server with one token. A path without a leading slash is mission m's."""

    def __init__(self, address, token):
        self.address, self.token = address, token

    def with_token(self, token):
        return Api(self.address, token)

    def request(self, method, path, headers=None, **options):
        path = path if path.startswith("/") else f"/v1/missions/m/{path}"
        bearer = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        with requests.Session() as session:
            session.trust_env = False
            return session.request(
                method, self.address + path, headers=bearer | (headers or {}), timeout=60, **options
            )

    def get(self, path, status=200, **query):
        return self._checked(self.request("GET", path, params=query), status)

    def post(self, path, status=200, **body):
        return self._checked(self.request("POST", path, data=json.dumps(body)), status)

    def _checked(self, response, status):
        assert response.status_code == status, response.text
        return response.json()


class ThreadServer:
    """In this process, so that it can take a test's embedder. It keeps its port over restarts."""

    def __init__(self, url, embedder=None, **options):
        self._connect = lambda: tracefield.connect_async(
            url, embedder, load_models=False, **options
        )
        self._embedder, self._port = embedder, 0

    def start(self):
        listener = serving.listen("127.0.0.1", self._port)
        self._port = listener.getsockname()[1]
        self.api = Api(serving.address_of(listener), OWNER_TOKEN)
        self.service = Service(self._connect(), OWNER_TOKEN, self._embedder)
        self._server = serving.HttpServer(self.service)

        async def run():
            try:
                await self._server.serve([listener])
            finally:
                await self.service.close()

        self._thread = threading.Thread(target=asyncio.run, args=[run()])
        self._thread.start()
        return self

    def stop(self):
        self._server.should_exit = True
        self._thread.join()

    __enter__ = start

    def __exit__(self, *_):
        self.stop()


@contextlib.contextmanager
def serve_process(url, *arguments, **environment):
    """The real command. Yields the process, with its first `line` of output, and an `Api`."""
    command = [sys.executable, "-m", "tracefield", "serve", "--port", "0", *map(str, arguments)]
    environment = os.environ | {"TRACEFIELD_URL": url, "TRACEFIELD_TOKEN": ""} | environment
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        try:
            process.line = process.stdout.readline()
            assert process.line.startswith("Open http://"), process.line
            address, _, token = process.line.split()[1].partition("/?token=")
            yield process, Api(address.rstrip("/"), token or environment["TRACEFIELD_TOKEN"])
        finally:
            process.kill()


def find_chromium():
    names = os.environ.get("TRACEFIELD_CHROMIUM"), "chromium", "chromium-browser", "google-chrome"
    return next(filter(None, map(shutil.which, filter(None, names))), None)


@contextlib.contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=_QUIET)
        try:
            yield browser
        finally:
            browser.close()
