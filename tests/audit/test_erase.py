"""Erased text and vectors are looked for, as bytes, everywhere that they could remain."""

import gc

import msgspec
import numpy as np
import pytest

import tracefield
from tests.support.workers import project
from tracefield import Conflict, InvalidInput, NotFound, ServerError, embedded
from tracefield.log.stream import Stream
from tracefield.transport.server import Server

SECRET = "the door code is marzipan"


def everything_in(server):
    """Every key's bytes, uncompressed."""
    server.config_set("rdbcompression", "no")
    return b"".join(server.dump(key) or b"" for key in server.scan_iter())


def held_by(root):
    """Every string and bytes that an object can reach."""
    seen, waiting, found = set(), [root], []
    while waiting:
        item = waiting.pop()
        if id(item) in seen or callable(item):
            continue
        seen.add(id(item))
        if isinstance(item, str | bytes | bytearray | np.ndarray):
            found.append(
                item.encode()
                if isinstance(item, str)
                else bytes(item.data if isinstance(item, np.ndarray) else item)
            )
        is_struct = isinstance(item, msgspec.Struct)  # These hide from the garbage collector.
        waiting += msgspec.structs.astuple(item) if is_struct else gc.get_referents(item)
    return b"".join(found)


@pytest.fixture
def secret(mission):
    mission.field.inject("the window is open", "a")
    return mission.field.inject(SECRET, "a")


@pytest.fixture
def traces_of_it(secret, mission):
    ref = mission._handle.replica.state.field.patterns[-1].payloads[-1]
    (payload,) = mission._mode.run(mission._handle.payloads([ref]))
    return lambda data: (b"marzipan" in data, payload.vectors in data)


@pytest.fixture(params=["pattern", "event", "purge"])
def erase(request, client, secret):
    """Each way of erasing, from another handle."""
    other = client.open("m")
    return {
        "pattern": lambda: other.field.erase(secret.id),
        "event": lambda: other.erase(secret.seq),
        "purge": lambda: other.complete(purge=True),
    }[request.param]


def test_it_leaves_redis_projections_snapshots_and_later_exports(
    mission, client, raw, traces_of_it, erase, monkeypatch
):
    monkeypatch.setattr("tracefield.log.replica.SNAPSHOT_EFFORT", 1)
    mission.field.query("door code")
    view = project(client, "m")
    assert raw.hlen("tracefield:{m}:snapshots")
    assert raw.execute_command("VCARD", "tracefield:{m}:vectors:set") == 3
    assert (
        traces_of_it(everything_in(raw))
        == traces_of_it(b"".join(mission.export_stream()))
        == (True, True)
    )
    erase()  # No worker runs after this.
    assert (
        traces_of_it(everything_in(raw))
        == traces_of_it(b"".join(mission.export_stream()))
        == (False, False)
    )
    assert raw.execute_command("VCARD", "tracefield:{m}:vectors:set") in (0, 2)
    assert "marzipan" not in repr((view.search("door code"), view.patterns(), mission.events()))


def test_it_leaves_live_handles_and_replays_at_their_next_read(
    mission, client, traces_of_it, erase
):
    handles = [mission, client.open("m", "indexed"), mission.replay()]
    for handle in handles:
        assert handle.field.query("door code")[0].text == SECRET
        assert traces_of_it(held_by(handle._handle.replica))[0]
    erase()
    for handle in handles:
        assert SECRET not in [pattern.text for pattern in handle.field.patterns()]
        assert traces_of_it(held_by(handle._handle.replica)) == (False, False)


def test_replay_is_unchanged_and_dependent_queries_become_unverifiable(mission, secret, erase):
    hits = mission.field.query("door code", "reader")
    before = mission.digest()
    erase()
    assert mission.replay(hits.seq).digest() == before
    report = mission.verify()
    assert (report.problems, report.queries_checked, report.queries_unverifiable) == ([], 0, 1)
    explained = mission.explain(pattern=secret.id)
    assert (explained.status, explained.showings[0].agent_id) == ("erased", "reader")


def test_queries_before_the_text_and_after_its_erasure_stay_verifiable(mission):
    mission.field.query("goal")
    pattern = mission.field.inject(SECRET)
    during = mission.field.query("door goal")
    mission.field.erase(pattern.id)
    mission.field.query("goal")
    report = mission.verify()
    assert (report.ok, report.queries_checked, report.queries_unverifiable) == (True, 2, 1)
    explained = mission.explain(during.seq)
    assert explained.partial
    assert {hit.passage for hit in explained.hits} == {None, "the goal"}


def test_without_a_lexical_part_only_queries_that_showed_the_text_depend_on_it(client):
    mission = client.start("the goal", field=tracefield.FieldConfig.classic())
    pattern = mission.field.inject(SECRET)
    for text in ("goal", "door code"):
        mission.field.query(text, top_k=1)
    mission.field.erase(pattern.id)
    report = mission.verify()
    assert (report.ok, report.queries_checked, report.queries_unverifiable) == (True, 1, 1)


def test_every_stored_copy_goes_even_one_written_during_the_erasure(
    mission, client, raw, secret, monkeypatch
):
    append, other = Stream.append, client.open("m")

    def overtaken(stream, *arguments):
        monkeypatch.undo()
        other.field.erase(secret.id)
        other.field.inject(SECRET)
        return append(stream, *arguments)

    monkeypatch.setattr(Stream, "append", overtaken)
    mission.field.erase(secret.id)
    assert b"marzipan" not in everything_in(raw)
    assert mission.verify().ok


def test_erased_text_can_be_injected_again_and_a_repeated_erasure_spares_it(mission, secret):
    seq = mission.field.erase(secret.id, idempotency_key="once")
    assert not mission.field.inject(SECRET).deduplicated
    assert mission.field.erase(secret.id, idempotency_key="once") == seq
    assert mission.field.get(secret.id).text == SECRET
    assert mission.verify().ok
    with pytest.raises(Conflict):
        mission.erase(2, idempotency_key="once")


def test_the_text_of_a_query_a_belief_and_evidence_can_be_erased_after_completion(mission, raw):
    mission.medium.add_node("a")
    seqs = [
        mission.field.query(SECRET).seq,
        mission.medium.deposit("a", trace_type="belief", proposition=SECRET).seq,
        mission.medium.deposit("a", trace_type="antibody", pattern_signature=SECRET).seq,
        mission.claims.acquire("task").finish(SECRET),
    ]
    head = mission.complete().head
    for seq in seqs:
        assert b"marzipan" in everything_in(raw)
        mission.erase(seq)
    assert b"marzipan" not in everything_in(raw)
    assert (mission.medium.beliefs("a")[0].proposition, mission.claims.get("task").evidence) == (
        None,
        None,
    )
    assert mission.medium.check_antibody(SECRET)
    assert mission.verify(head).ok


def test_an_event_without_text_or_beyond_the_log_is_refused(mission):
    mission.medium.tick()
    with pytest.raises(InvalidInput, match="no text or vectors"):
        mission.erase(2)
    with pytest.raises(NotFound, match="its last event is 2"):
        mission.erase(3)


def test_an_erasure_that_could_not_rewrite_the_files_says_so_and_tries_again(erase, monkeypatch):
    def failing(server):
        raise ServerError("no disk space")

    monkeypatch.setattr(Server, "scrub", failing)
    for _ in range(2):
        with pytest.raises(ServerError, match="may not have left the disk"):
            erase()


@pytest.mark.parametrize("way", ["erase", "purge", "move"])
def test_it_has_left_the_embedded_servers_files_when_the_call_returns(
    tmp_path, tmp_path_factory, monkeypatch, embedder, way
):
    def on_disk():
        return b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())

    monkeypatch.setenv("TRACEFIELD_HOME", str(tmp_path))
    try:
        with tracefield.connect(embedder=embedder) as client:
            mission = client.start("the goal", id="m")
            pattern = mission.field.inject(SECRET)
            client.start("another mission about liquorice")
            client.projection("m").wait(60)
            assert b"marzipan" in on_disk()
            if way == "move":
                mission.export(tmp_path_factory.mktemp("out") / "m.tracefield", delete=True)
            else:
                mission.complete(purge=True) if way == "purge" else mission.field.erase(pattern.id)
            assert b"marzipan" not in on_disk()
            assert b"liquorice" in on_disk()
            embedded.stop()
            assert way == "move" or mission.verify().ok
    finally:
        embedded.stop()
