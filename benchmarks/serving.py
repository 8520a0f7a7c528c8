"""What the HTTP API and the dashboard cost. Run as `python -m benchmarks.serving [--data DIR]`.

Redis (appendfsync always), `tracefield serve`, a worker and Chromium are each a process.

- query: the same questions, in turn, to two equal missions of 1,000 patterns with the default
  model: one through the sync Python client, one over a kept-alive connection. The HTTP time
  includes the caller's own encoding and parsing. "Added" is the difference of the medians, over
  some minutes, since a shared machine's speed changes from one minute to the next. The floor is
  a bare uvicorn application that only asks the same of a third mission, and encodes the answer.
- on screen: from just before an inject until the browser's first frame after it is in the list.
- scrub: from moving the slider to a random event of 100,000 until the first frame after the view
  has been redrawn. The graph is DIR/graphs/air-routes-edges.csv, or a random one of its size.
- streams: deposits a second by one HTTP writer, with no event stream and with 100 that another
  process drains, in alternating rounds.
"""

import argparse
import contextlib
import http.client
import json
import multiprocessing
import random
import selectors
import socket
import statistics
import time
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
import uvicorn

import tracefield
from benchmarks import report
from benchmarks.timing import interleaved
from tests.support.embedders import WordEmbedder
from tests.support.servers import RedisServer
from tests.support.serving import chromium, serve_process
from tests.support.workers import worker_process
from tracefield.interfaces.http.operations import Answer
from tracefield.interfaces.http.serving import address_of, listen
from tracefield.interfaces.http.tokens import Tokens

WORDS = "cache lock index queue retry timeout token shard disk memory socket log build test".split()  # noqa: SIM905
# Resolves with the time of the first frame after the stage shows event `seq`.
SHOWN = """seq => new Promise(done => {
    const stage = document.querySelector(".stage");
    const observer = new MutationObserver(() => {
        if (Number(stage.dataset.seq) !== seq) return;
        observer.disconnect();
        requestAnimationFrame(() => setTimeout(() => done(Date.now())));
    });
    observer.observe(stage, { attributes: true });
})"""
SCRUB = f"""async seq => {{
    const [slider, started] = [document.querySelector("input[type=range]"), Date.now()];
    const shown = ({SHOWN})(seq);
    slider.value = seq;
    slider.dispatchEvent(new Event("input"));
    return (await shown) - started;
}}"""
draw = random.Random(0)


def sentence():
    return f"{' '.join(draw.choices(WORDS, k=8))} {draw.randrange(10**6)}"


def poster(address, token, path):
    connection = http.client.HTTPConnection(urlsplit(address).netloc)

    def post(**body):
        connection.request("POST", path, json.dumps(body), {"Authorization": f"Bearer {token}"})
        response = connection.getresponse()
        reply = json.loads(response.read())
        assert response.status == 200, reply

    return post


def spread(milliseconds):
    p95 = statistics.quantiles(milliseconds, n=20, method="inclusive")[-1]
    return f"median {statistics.median(milliseconds):.0f} ms, p95 {p95:.0f} ms"


def serve_bare(url, listener):
    field = tracefield.connect(url).open("bare").field

    async def app(scope, receive, send):
        body, message = b"", {"more_body": True}
        while message["more_body"]:
            message = await receive()
            body += message["body"]
        reply = msgspec.json.encode(Answer.of(field.query(**json.loads(body))))
        headers = [(b"content-length", b"%d" % len(reply))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": reply})

    options = {"lifespan": "off", "log_level": "error", "proxy_headers": False}
    uvicorn.Server(uvicorn.Config(app, server_header=False, **options)).run([listener])


@contextlib.contextmanager
def bare_server(url):
    with listen("127.0.0.1", 0) as listener:
        server = multiprocessing.get_context("spawn").Process(
            target=serve_bare, args=(url, listener)
        )
        server.start()
        try:
            yield address_of(listener)
        finally:
            server.kill()


def query_overhead(client, api, options):
    texts = [sentence() for _ in range(1000)]
    missions = [client.start("goal", id, auto_tick=False) for id in ("direct", "served", "bare")]
    for mission in missions:
        mission.field.inject_many(texts)
    path = "/v1/missions/served/field/query"
    agents_token, _ = Tokens(client).create("served", "a")
    with bare_server(options.redis.url) as bare_address:
        callers = {
            "from Python": missions[0].field.query,
            "with the server's token": poster(api.address, api.token, path),
            "with an agent's token": poster(api.address, agents_token, path),
            "through bare uvicorn": poster(bare_address, api.token, path),
        }
        asking = {
            name: lambda text, call=call: call(text=text, agent_id="a")
            for name, call in callers.items()
        }
        medians = interleaved(asking, [sentence() for _ in range(15_000)], rounds=500)
    for name, median in medians.items():
        yield f"a query {name}", f"{median:.2f} ms"
    direct, *served, _ = medians.values()
    added = [median - direct for median in served]
    report.target("What HTTP adds to a query", f"{report.span(added, 2)} ms", max(added) < 1)


@contextlib.contextmanager
def dashboard(api, mission_id):
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 860})
        page.goto(f"{api.address}/?token={api.token}#/{mission_id}")
        page.wait_for_selector(".activity svg", timeout=120_000)
        yield page


def event_on_screen(client, api, _):
    mission = client.start("goal", "live", auto_tick=False)
    mission.medium.add_edges((f"n{n}", f"n{draw.randrange(n)}") for n in range(1, 100))
    times = []
    with dashboard(api, mission.id) as page:
        for _ in range(40):
            page.evaluate(f"seq => {{ window.shown = ({SHOWN})(seq) }}", mission.seq + 1)
            text, started = sentence(), time.time()
            mission.field.inject(text, "a")
            times.append(page.evaluate("window.shown") - 1000 * started)
            assert text in page.locator(".event").first.inner_text()
            time.sleep(draw.uniform(0.05, 0.2))
    yield "an event on screen", spread(times)
    median = statistics.median(times)
    report.target("An event on screen", f"{median:.0f} ms", median < 250)


def long_mission(client, data):
    """Of every 100 events: 10 injects, 2 queries, 84 deposits, a claim and its finish, 2 ticks."""
    mission = client.start("goal", "long", auto_tick=False)
    if data:
        mission.medium.import_graph(data / "graphs" / "air-routes-edges.csv")
    else:
        ids = [f"n{number}" for number in range(3742)]
        mission.medium.add_edges(draw.sample(ids, 2) for _ in range(32_496))
    nodes = mission.medium.snapshot()["nodes"]
    for _ in range(1000):
        agent = f"agent-{draw.randrange(8)}"
        mission.field.inject_many([sentence() for _ in range(10)], agent)
        for _ in range(2):
            mission.field.query(sentence(), agent)
            for node in draw.choices(nodes, k=42):
                mission.medium.deposit(node, agent)
            mission.medium.tick()
        mission.claims.acquire_next(agent).finish("done")
    return mission


def scrub_step(_, api, options):
    redis = options.redis
    with tracefield.connect(redis.url, WordEmbedder()) as client, redis.redis() as raw:
        # Only to build it sooner: a scrub writes nothing.
        raw.config_set("appendfsync", "no")
        last = long_mission(client, options.data).seq
        client.projection("long").wait(300)
        raw.config_set("appendfsync", "always")
    started = time.perf_counter()
    with dashboard(api, "long") as page:
        opening = time.perf_counter() - started
        yield f"opening a mission of {last:,} events", f"{opening:.1f} s, browser start included"
        medians = []
        for view in ("Medium", "Field", "Timeline"):
            page.get_by_role("link", name=view, exact=True).click()
            times = [page.evaluate(SCRUB, draw.randrange(1, last)) for _ in range(30)]
            yield f"a scrub step in it, on the {view.lower()}", spread(times)
            medians.append(statistics.median(times))
    report.target("A scrub step", f"{report.span(medians, 0)} ms", max(medians) < 300)


def drain(address, token, pipe):
    """Hold 100 streams until each has had the event that is named, and say so."""
    parts, selector = urlsplit(address), selectors.DefaultSelector()
    head = f"GET /v1/missions/busy/watch HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}"
    tails = {socket.create_connection((parts.hostname, parts.port)): b"" for _ in range(100)}
    for stream in tails:
        stream.sendall(f"{head}\r\n\r\n".encode())
        assert b" 200 " in stream.recv(4096)
        selector.register(stream, selectors.EVENT_READ)
    pipe.send("open")
    last = None
    while not (last and all(last in tail for tail in tails.values())):
        for key, _ in selector.select(0.05):
            tails[key.fileobj] = (tails[key.fileobj] + key.fileobj.recv(2**20))[-1024:]
        last = b"id: %d\n" % pipe.recv() if pipe.poll() else last
    pipe.send("drained")


def streams_and_writers(client, api, _):
    mission = client.start("goal", "busy", auto_tick=False)
    mission.medium.add_node("n")
    deposit = poster(api.address, api.token, "/v1/missions/busy/medium/deposit")

    def rate():
        started, count = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - started) < 2:
            deposit(node_id="n")
            count += 1
        return count / elapsed

    alone, watched, spawning = [], [], multiprocessing.get_context("spawn")
    for _ in range(3):
        alone.append(rate())
        ours, theirs = spawning.Pipe()
        reader = spawning.Process(target=drain, args=(api.address, api.token, theirs), daemon=True)
        reader.start()
        ours.recv()
        watched.append(rate())
        ours.send(mission.seq)
        assert ours.poll(30), "a stream never got the last event"
        reader.join()
    free, shared = statistics.median(alone), statistics.median(watched)
    result = f"{shared / free:.0%} of its rate alone: {shared:,.0f} against {free:,.0f} a second"
    yield "a writer beside 100 event streams", result


def main():
    parts = query_overhead, streams_and_writers, event_on_screen, scrub_step
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path)
    options = parser.parse_args()
    with (
        RedisServer(appendfsync="always") as redis,
        worker_process(redis.url),
        serve_process(redis.url) as (_, api),
        tracefield.connect(redis.url) as client,
    ):
        options.redis = redis
        rows = [row for part in parts for row in part(client, api, options)]
    report.table("serving", ("Over HTTP", ""), rows)


if __name__ == "__main__":
    main()
