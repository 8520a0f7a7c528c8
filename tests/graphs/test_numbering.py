import random

import pytest

from tracefield.graphs import numbering


@pytest.mark.parametrize("hash_bits", [0, 4, 63])
def test_ids_are_numbered_as_they_first_appear_however_their_hashes_collide(hash_bits, monkeypatch):
    whole = numbering._hashes
    monkeypatch.setattr(numbering, "GUESS_FROM", 5)
    monkeypatch.setattr(numbering, "_hashes", lambda ids: whole(ids) & (2**hash_bits - 1))
    draw, numbers, expected = random.Random(hash_bits), numbering.Numbering(), {}
    for turn in range(60):
        ids = [
            draw.choice(["", "0", "節"]) + str(draw.randrange(5 * turn + 1)) for _ in range(turn)
        ]
        due = [expected.setdefault(id, len(expected)) for id in ids]
        assert numbers.number_all(ids).tolist() == due
        # Readers also add ids one at a time.
        assert numbers.numbers[f"lone {turn}"] == expected.setdefault(f"lone {turn}", len(expected))
    assert numbers.since(0) == list(expected)
