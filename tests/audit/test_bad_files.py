"""Whatever a file holds, its reader gives a result or a TracefieldError, in little memory.

TRACEFIELD_FUZZ_RUNS sets how many files each fuzzer tries.
"""

import contextlib
import io
import math
import os
import random
import tracemalloc

import msgspec
import pytest

import tracefield
from tests.support.logs import packed, write_file
from tracefield import DamagedLog, InvalidInput, TracefieldError
from tracefield.audit import frames
from tracefield.core import events
from tracefield.core.payloads import digest_of

RUNS = int(os.environ.get("TRACEFIELD_FUZZ_RUNS", 250))
ODD_VALUES = [
    *(None, True, 0, 1, -1, 7, 2**31, 2**53, 2**63 - 1, 2**64 - 1, -(2**63)),
    *(0.0, -1.0, 1e-320, 1e9, 1e308, math.inf, math.nan),
    *("", "login", "tick", "\x1b[2J", b"", b"\xff" * 8, bytes(32), [], [0], [[]], ["login"], {}),
]
# Headers that promise billions of items or bytes, and nesting without end.
BOMBS = [
    b"\xdd\xff\xff\xff\xff",
    b"\xdd\x0f\xff\xff\xff",
    b"\xdf\xff\xff\xff\xff",
    b"\xc6\xff\xff\xff\xff",
    b"\x91" * 5000,
]


@pytest.fixture
def data(story):
    return b"".join(story.export_stream())


@pytest.fixture
def entries(story, tamper):
    payloads = tamper.redis.hgetall(tamper.keys.payloads)
    return [(raw, payloads.get(b"%d" % seq)) for seq, raw in enumerate(tamper.records(), 1)]


@contextlib.contextmanager
def little_memory():
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < 32 * 2**20
    finally:
        tracemalloc.stop()


def use_fully(path, embedder):
    try:
        past = tracefield.load(path, embedder)
    except TracefieldError:
        return False
    assert past.verify().seq == past.seq
    for read in (
        past.digest,
        past.events,
        past.field.measure,
        past.field.patterns,
        past.medium.snapshot,
        past.claims.all,
        lambda: past.field.query("cookies"),
        lambda: past.changes(9),
        lambda: past.rerank(11),
        *(lambda seq=seq: past.explain(seq) for seq in (5, 11, 17, 32)),
        lambda: list(past.export_stream()),
    ):
        with contextlib.suppress(TracefieldError):
            read()
    return True


def mangled(data, draw):
    start = draw.randrange(len(data))
    new = draw.choice([draw.randbytes(1), draw.randbytes(4), b"", *BOMBS])
    return data[:start] + new + data[start + draw.choice([0, 1, 1, len(new)]) :]


def with_odd_value(value, draw, depth=0):
    if not isinstance(value, list | dict) or not value or (depth > 1 and draw.random() < 0.2):
        return draw.choice(ODD_VALUES)
    key = draw.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = with_odd_value(value[key], draw, depth + 1)
    return value


def forged(entries, draw):
    """One event or payload is changed, and the digests and heads are made to fit."""
    target, heads = draw.choice([1, 11, 32, *range(1, len(entries) + 1)]), [b""]
    for seq, (raw, payload) in enumerate(entries, 1):
        record = events.decode_record(raw, seq)
        record.seen_head = heads[record.seen_seq]
        how = draw.choice(["event", "event", "bytes"] + ["payload"] * 2 * bool(payload))
        if seq == target and how == "payload":
            odd = events.encode(with_odd_value(msgspec.msgpack.decode(payload), draw))
            payload = draw.choice([odd, odd, mangled(payload, draw)])
            record.payload_digest = digest_of(payload)
        if seq == target and how == "event":
            record.event = with_odd_value(msgspec.msgpack.decode(events.encode(record.event)), draw)
        raw = mangled(packed(record), draw) if seq == target and how == "bytes" else packed(record)
        heads.append(events.next_head(heads[-1] or events.EMPTY_HEAD, raw))
        yield raw, payload


def test_a_file_cut_anywhere_is_refused(data):
    for length in [*range(1, 80), *range(80, len(data), 37), *range(len(data) - 160, len(data))]:
        with pytest.raises(DamagedLog, match="cut short"):
            tracefield.load(io.BytesIO(data[:length]))


def test_a_flip_of_any_byte_is_refused(data):
    for position in range(len(data)):
        changed = bytearray(data)
        changed[position] ^= 1 << position % 8
        with pytest.raises(TracefieldError):
            tracefield.load(io.BytesIO(changed))


def test_frames_cannot_be_dropped_or_followed_by_more(long_file):
    data, starts = long_file.read_bytes(), [len(frames.MAGIC)]
    for _ in range(3):
        starts.append(starts[-1] + 36 + frames.LENGTH.unpack_from(data, starts[-1])[0])
    with pytest.raises(DamagedLog, match="after event 1024, fails its checksum"):
        tracefield.load(io.BytesIO(data[: starts[2]] + data[starts[3] :]))
    with pytest.raises(DamagedLog, match="1 bytes follow"):
        tracefield.load(io.BytesIO(data + b"\n"))


def test_other_files_and_later_formats_are_told_apart(data):
    for other in (b"", b'{"nodes": []}', b"\x1f\x8b" + bytes(100)):
        with pytest.raises(InvalidInput, match="not an export"):
            tracefield.load(io.BytesIO(other))
    with pytest.raises(DamagedLog, match="upgrade tracefield"):
        tracefield.load(io.BytesIO(data.replace(b"export 1", b"export 2", 1)))


def test_a_file_changed_after_it_was_opened_is_not_believed(story, path):
    story.export(path)
    past = tracefield.load(path)
    path.write_bytes(path.read_bytes().replace(b"scout", b"mouse"))
    with pytest.raises(DamagedLog, match="checksum"):
        past.events()


def test_an_edit_under_new_checksums_is_reported_and_not_imported(entries, path, client, story):
    entries[15] = entries[15][0].replace(b"scout", b"mouse"), None
    write_file(path, entries, story.digest)
    (problem,) = tracefield.load(path).verify().problems
    assert (problem.first, problem.last) == (16, 16)
    with pytest.raises(DamagedLog, match="event 16"):
        client.import_(path, "copy")
    assert [info.id for info in client.missions()] == ["m"]


def test_fuzzed_frames_raise_only_tracefield_errors(entries, path, embedder):
    records, payloads = map(list, zip(*entries[:3], strict=True))
    sound = frames.Header("m"), frames.Events(records, payloads), frames.Trailer(3, bytes(32), "")
    with little_memory():
        for seed in range(RUNS):
            draw, checksum, data = random.Random(seed), frames.FIRST_CHECKSUM, frames.MAGIC
            for frame in sound if seed % 4 else draw.choices(sound, k=3):
                body = events.encode(frame)
                body = mangled(body[:40], draw) + body[40:] if draw.random() < 0.4 else body
                checksum = frames.checksum(checksum, body)
                data += frames.LENGTH.pack(len(body)) + body + checksum
            with pytest.raises(TracefieldError):
                tracefield.load(io.BytesIO(data))


def test_fuzzed_events_under_sound_checksums_raise_only_tracefield_errors(entries, path, embedder):
    opened = 0
    assert use_fully(write_file(path, entries, str), embedder)
    with little_memory():
        for seed in range(RUNS):
            write_file(path, forged(entries, random.Random(seed)), str)
            try:
                opened += use_fully(path, embedder)
            except Exception as error:
                error.add_note(f"seed {seed}")
                raise
    assert opened > RUNS / 20


@pytest.mark.parametrize("bomb", BOMBS)
def test_a_list_that_promises_billions_costs_nothing(entries, path, bomb):
    record, payload = entries[3]
    for changed in (
        (record.replace(b"\x91\xa6review", bomb), payload),
        (record, payload.replace(b"\x91\x92\x00", bomb, 1)),
    ):
        write_file(path, [*entries[:3], changed], str)
        with little_memory(), pytest.raises(DamagedLog):
            tracefield.load(path)
