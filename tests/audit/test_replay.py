from datetime import UTC, datetime

import pytest

import tracefield
from tests.support.missions import FINDINGS
from tracefield import InvalidInput, MissionClosed, NotFound
from tracefield.audit import export_file
from tracefield.core import snapshot
from tracefield.core.state import State
from tracefield.log import stream
from tracefield.log.replica import Replica


def seqs(events):
    return [event.seq for event in events]


def snapshot_seqs(tamper):
    return sorted(map(int, tamper.redis.hkeys(tamper.keys.snapshots)))


@pytest.fixture
def folded(monkeypatch):
    """The seq of every event that this process folds."""
    seen, fold = [], State.fold
    monkeypatch.setattr(
        State, "fold", lambda state, raw: seen.append(state.seq + 1) or fold(state, raw)
    )
    return seen


def test_a_replay_reads_as_the_live_mission_did(mission):
    def reads(view):
        medium = view.medium
        field = view.field.patterns(), view.field.measure(), view.claims.all()
        return view.digest(), *field, medium.snapshot(), medium.sense("a"), medium.beliefs("a")

    mission.medium.add_edge("a", "b")
    moments = {}
    for step in range(4):
        mission.field.inject(f"finding {step}")
        mission.medium.deposit("a", "x", 1.0, "belief", proposition=f"belief {step}")
        mission.claims.acquire(f"task {step}", ttl=600)
        mission.field.query("finding")
        mission.medium.tick(500)
        moments[mission.seq] = reads(mission)
    for seq, seen in moments.items():
        assert reads(mission.replay(seq)) == seen


def test_a_time_gives_the_last_event_at_or_before_it(story):
    for event in story.events():
        moment = datetime.fromtimestamp(event.at, UTC)
        assert {story.replay(at=at).seq for at in (event.at, moment, moment.isoformat())} == {
            event.seq
        }
    with pytest.raises(NotFound, match="had not started"):
        story.replay(at=story.events()[0].at - 1)


def test_the_past_takes_no_writes_and_knows_no_future(story, path):
    past, last = story.replay(17), story.seq
    assert past.field.query("cookies").seq is None
    for write in (
        lambda: past.field.inject("new"),
        lambda: past.field.erase(past.field.patterns()[0].id),
        lambda: past.medium.deposit("login"),
        lambda: past.claims.acquire_next(),
        lambda: past.export(path, delete=True),
    ):
        with pytest.raises(MissionClosed):
            write()
    for read in (past.replay, past.explain, past.changes):
        with pytest.raises(NotFound, match=r"this replay of .*, which ends at 17"):
            read(18)
    assert (past.events()[-1].seq, story.seq) == (17, last)


def test_events_pass_every_filter(story):
    every = story.events()
    reset = every[7].data["pattern"]
    assert seqs(story.events(agent_id="fixer")) == [e.seq for e in every if e.agent_id == "fixer"]
    assert seqs(story.events(kind=["tick", "renew"])) == [21, 27, 31]
    assert seqs(story.events(kind="inject", agent_id=["lead", "auditor"])) == [10, 12, 35]
    assert seqs(story.events(node_id="legacy")) == [15, 24]
    assert seqs(story.events(node_id="session")) == [14, 17, 25, 26, 27, 28]
    assert seqs(story.events(pattern=reset)) == [8, 11, 12]
    assert seqs(story.events(since=every[4].at, until=every[6].at)) == [5, 6, 7]
    assert seqs(story.events(until=every[0].at - 1)) == []
    assert seqs(story.events(3, 2, kind="inject")) == [4, 5]
    assert seqs(story.events(limit=2, before=31, kind="acquire", newest_first=True)) == [29, 26]
    assert story.events(agent_id="review") == story.events(limit=0) == story.events(99) == []


@pytest.mark.parametrize("bad", [{"kind": "injct"}, {"pattern": "12"}, {"since": "noon"}])
def test_a_filter_that_could_match_nothing_is_refused(mission, bad):
    with pytest.raises(InvalidInput):
        mission.events(**bad)


def test_changes_name_what_differs_between_two_moments(story):
    changes = story.replay(28).changes(since=10)
    assert [(change.change, change.text) for change in changes.patterns] == [
        ("retracted", FINDINGS[2]),
        ("retracted", FINDINGS[4]),
        ("added", "Password reset links stay valid for an hour"),
    ]
    assert (changes.time_passed, len(changes.nodes_added), len(changes.edges_added)) == (3.5, 4, 3)
    hottest = story.replay(28).medium.hotspots(1, damped=True)[0]
    assert (changes.levels[0].node_id, changes.levels[0].after) == hottest
    assert [(c.resource, c.before, c.after.status) for c in changes.claims] == [
        ("session", None, "finished")
    ]
    removal = story.replay(24).changes(23)
    assert (removal.nodes_removed, removal.edges_removed) == (["legacy"], [("invoice", "legacy")])
    assert [change.change for change in story.replay(3).changes(2).patterns] == ["erased"]
    assert [change.change for change in story.replay(10).changes(9).patterns] == ["reinforced"]
    still = story.changes(story.seq)
    assert still.patterns == still.levels == still.claims == []


def test_open_and_replay_start_from_a_snapshot(long_mission, client, tamper, folded):
    first, *_, latest = snapshot_seqs(tamper)
    digest = client.open("m").digest(), long_mission.replay(first + 5).digest()
    assert folded == [*range(latest + 1, 32_001), *range(first + 1, first + 6)]
    tamper.redis.delete(tamper.keys.snapshots)
    assert (client.open("m").digest(), long_mission.replay(first + 5).digest()) == digest


@pytest.mark.parametrize("damage", ["flipped", "cut", "later version", "of another log"])
def test_a_damaged_snapshot_is_ignored_and_replaced(long_mission, client, tamper, damage):
    digest, latest = long_mission.digest(), snapshot_seqs(tamper)[-1]
    sound = tamper.redis.hget(tamper.keys.snapshots, latest)
    other = snapshot.load(sound)
    other.at += 1
    damaged = {
        "flipped": sound[:-1] + bytes([sound[-1] ^ 1]),
        "cut": sound[:100],
        "later version": sound.replace(b"snapshot 1", b"snapshot 2"),
        "of another log": snapshot.dump(other),
    }
    tamper.redis.hset(tamper.keys.snapshots, latest, damaged[damage])
    tamper.redis.hset(tamper.keys.snapshots, 99_999, sound)
    assert client.open("m").digest() == digest
    assert latest <= snapshot_seqs(tamper)[-1] <= 32_000
    report = long_mission.verify()
    assert (report.ok, report.snapshots_ignored) == (True, 0)


def test_a_snapshot_never_carries_a_reader_past_the_end_of_its_page(long_mission, monkeypatch):
    monkeypatch.setattr("tracefield.log.replica.SNAPSHOT_EFFORT", 10)
    source, run = long_mission._handle.source, long_mission._mode.run
    page, replica = run(source.read(0, 30)), Replica(source)
    page.last_seq = 30
    run(replica.absorb(page))
    assert replica.cursor[0] == 30


def test_snapshots_keep_within_their_budget(long_mission, client, tamper, monkeypatch):
    largest = max(map(len, tamper.redis.hvals(tamper.keys.snapshots)))
    monkeypatch.setattr(stream, "SNAPSHOT_BUDGET_BYTES", largest * 3 // 2)
    tamper.redis.delete(tamper.keys.snapshots)
    client.open("m").digest()
    assert 0 < sum(map(len, tamper.redis.hvals(tamper.keys.snapshots))) <= largest * 3 // 2


def test_a_file_keeps_a_few_snapshots_of_its_own(long_file, monkeypatch, folded):
    monkeypatch.setattr(export_file, "_MOST_SNAPSHOTS", 2)
    past = tracefield.load(long_file)
    digest = past.digest()
    folded.clear()
    assert past.replay().digest() == digest
    assert len(folded) < 12_000
    assert len(past._handle.source.snapshots) == 2
