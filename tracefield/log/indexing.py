"""Keeps an index of passages level with a fold, from payloads that arrive or are fetched."""

from collections.abc import Mapping

from tracefield.core.errors import DamagedLog
from tracefield.core.field import FieldState
from tracefield.core.passages import PassageIndex
from tracefield.core.payloads import PatternPayload, PayloadRef, decode_payload
from tracefield.log.source import PAYLOADS_PER_READ

_MOST_ARRIVED = 256


class Indexer:
    def __init__(self, index: PassageIndex, unreadable: set[int]) -> None:
        self.index = index
        self._unreadable = unreadable
        # Payloads that came with their events, and wait for the next ranking.
        self._arrived: dict[int, bytes] = {}

    def has_room_for(self, payloads: Mapping[int, bytes]) -> bool:
        return len(self._arrived) + len(payloads) <= _MOST_ARRIVED

    def receive(self, field: FieldState, payloads: Mapping[int, bytes]) -> None:
        has_room = self.has_room_for(payloads)
        self._arrived.update(payloads)
        if not has_room:
            self.follow(field, {})

    def follow(self, field: FieldState, fetched: dict[int, bytes | None]) -> list[int]:
        """Index the payloads at hand. Returns the seqs of the next to fetch."""
        index, lacking = self.index, []
        at_hand: list[tuple[int, int, PatternPayload | None]] = []
        arrived, self._arrived = self._arrived, {}
        # Batches grow with the field, so that loading it stays linear in its size. They stay a
        # small share of it, since a process seldom gives their memory back.
        most = max(PAYLOADS_PER_READ, len(field.patterns) // 256, len(arrived))
        if not (rows := index.follow(field, most)):
            return []
        raws = fetched | arrived | dict.fromkeys(self._unreadable)
        for row, seq in zip(rows, field.source[rows].astype(int).tolist(), strict=True):
            if seq not in raws:
                lacking.append(seq)
            elif (raw := raws[seq]) is None:
                at_hand.append((row, seq, None))
            else:
                at_hand.append((row, seq, _pattern(raw, field.patterns[row].payloads[-1])))
        if at_hand:
            index.add(at_hand)
        if len(rows) == most and not lacking:
            lacking = field.source[index.follow(field, most)].astype(int).tolist()
        return lacking


def _pattern(raw: bytes, ref: PayloadRef) -> PatternPayload:
    payload = decode_payload(raw, ref)
    if not isinstance(payload, PatternPayload):
        raise DamagedLog(f"the payload of event {ref[0]} is no pattern; run verify")
    return payload
