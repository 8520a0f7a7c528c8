"""Changing a stored mission behind tracefield's back."""

from tests.support.logs import packed
from tracefield.core import events
from tracefield.core.payloads import decode_payload, digest_of
from tracefield.log.keys import Keys


class Tampering:
    def __init__(self, connection, mission_id):
        self.redis, self.keys = connection, Keys(mission_id)

    def records(self):
        return [fields[b"e"] for _, fields in self.redis.xrange(self.keys.log)]

    def store(self, records):
        pipeline = self.redis.pipeline().delete(self.keys.log)
        for seq, record in enumerate(records, 1):
            pipeline.xadd(self.keys.log, {"e": record}, f"{seq}-0")
        pipeline.execute()

    def edit(self, seq, change):
        """`change` alters the decoded record in place."""
        records = self.records()
        record = events.decode_record(records[seq - 1], seq)
        change(record)
        records[seq - 1] = packed(record)
        self.store(records)

    def edit_with_payload(self, seq, change):
        """`change` alters the record and its payload, whose digest is then made to fit."""

        def both(record):
            stored = self.redis.hget(self.keys.payloads, seq)
            payload = decode_payload(stored, (seq, record.payload_digest))
            change(record, payload)
            self.redis.hset(self.keys.payloads, seq, events.encode(payload))
            record.payload_digest = digest_of(events.encode(payload))

        self.edit(seq, both)

    def mend_chain(self):
        """Rewrite every head, as a careful forger would."""
        heads, records = [events.EMPTY_HEAD], []
        for seq, raw in enumerate(self.records(), 1):
            record = events.decode_record(raw, seq)
            if record.seen_seq:
                record.seen_head = heads[record.seen_seq]
            records.append(packed(record))
            heads.append(events.next_head(heads[-1], records[-1]))
        self.store(records)

    def cut(self, last):
        """Drop the events after `last`, and make the meta hash agree."""
        records = self.records()[:last]
        self.store(records)
        at = events.decode_record(records[-1], last).at
        self.redis.hset(self.keys.meta, mapping={"seq": last, "at": at})
