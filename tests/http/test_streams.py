import contextlib
import json
from itertools import islice

from tests.support.workers import eventually
from tracefield.core import limits
from tracefield.interfaces.http import feeds


@contextlib.contextmanager
def watching(api, headers=None, **query):
    """Yields each message as a dict of its fields."""

    def messages(lines):
        fields = {}
        for line in lines:
            if line:
                name, _, value = line.decode().partition(": ")
                fields[name] = value
            elif "data" in fields:
                yield fields | {"data": json.loads(fields["data"])}
                fields = {}

    with api.request("GET", "watch", headers, params=query, stream=True) as response:
        assert response.headers["content-type"].startswith("text/event-stream"), response.text
        yield messages(response.iter_lines(None))


def test_a_stream_starts_from_now_and_carries_any_text(api, mission):
    mission.field.inject("before")
    with watching(api) as stream:
        mission.field.inject("two\n\ndata: lines", "a")
        message = next(stream)
    assert (message["id"], message["data"]["data"]["text"]) == ("3", "two\n\ndata: lines")


def test_a_stream_resumes_after_the_last_event_id_without_gap_or_repeat(api, mission):
    mission.field.inject_many([f"old {number}" for number in range(1500)])
    with watching(api, {"Last-Event-ID": "7"}, after=0) as stream:
        for number in range(50):
            mission.field.inject(f"new {number}")
        assert [int(one["id"]) for one in islice(stream, 1544)] == list(range(8, 1552))
    assert api.request("GET", "watch", {"Last-Event-ID": "9999"}).status_code == 422


def test_a_resumed_stream_is_not_sent_erased_text(api, mission):
    with watching(api) as first:
        pattern = mission.field.inject("a secret")
        assert next(first)["data"]["data"]["text"] == "a secret"
        mission.field.erase(pattern.id)
        with watching(api, after=1) as resumed:
            assert "secret" not in str(next(resumed))


def test_many_streams_each_get_every_event_and_leave_nothing_running(api, server, mission):
    with contextlib.ExitStack() as stack:
        streams = [stack.enter_context(watching(api)) for _ in range(100)]
        for number in range(20):
            api.post("field/inject", text=f"text {number}")
        for stream in streams:
            assert [int(one["id"]) for one in islice(stream, 20)] == list(range(2, 22))
        assert "tracefield_http_event_streams 100.0" in api.request("GET", "/metrics").text
    eventually(lambda: not server.service.streams)
    eventually(lambda: server.service.missions.live["m"].feed._pump is None)


def test_streams_are_limited_in_number(api, server, mission, monkeypatch):
    monkeypatch.setattr(limits, "EVENT_STREAMS", 1)
    with watching(api):
        eventually(lambda: server.service.streams)
        api.get("watch", 429)


def test_a_stream_ends_when_its_token_is_revoked(api, mission, tokens, monkeypatch):
    monkeypatch.setattr(feeds, "_RECHECK_SECONDS", 0)
    token = tokens.create()[0]
    with watching(api.with_token(token)) as stream:
        tokens.revoke(token)
        mission.field.inject("not for this reader")
        assert [(one["event"], one["data"]["status"]) for one in stream] == [("problem", 401)]


def test_a_stream_ends_when_its_mission_is_deleted(api, client, mission):
    with watching(api) as stream:
        client.delete("m")
        assert [(one["event"], one["data"]["status"]) for one in stream] == [("problem", 404)]
