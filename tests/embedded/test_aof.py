import pytest

from tracefield.embedded.aof import finished_length


def encoded(*words):
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in words)


SINGLE = encoded(b"SET", b"MULTI", encoded(b"MULTI") + b"\0\0")
SCRIPT = encoded(b"MULTI") + encoded(b"SET", b"a", encoded(b"EXEC")) + SINGLE + encoded(b"EXEC")
WHOLE = SINGLE + SCRIPT + SINGLE


@pytest.mark.parametrize("zeros", [0, 1, 4096])
def test_a_cut_at_any_byte_keeps_exactly_the_whole_writes(zeros):
    ends = [0, len(SINGLE), len(SINGLE + SCRIPT), len(WHOLE)]
    for cut in range(len(WHOLE) + 1):
        assert finished_length(WHOLE[:cut] + bytes(zeros)) == max(e for e in ends if e <= cut)


@pytest.mark.parametrize(
    "damage", [b"junk", bytes(9), b"$1\r\na\r\n", b"*2\r\n", b"*1\r\n$1\r\nab"]
)
def test_damage_before_the_end_is_never_cut_away(damage):
    content = SINGLE + damage + WHOLE
    assert finished_length(content) == len(content)
