"""What the fold made of an event. Races are settled by log order, so a writer must ask."""

import enum


class Outcome(enum.IntEnum):
    APPLIED = 0
    DEDUPLICATED = 1
    REFUSED = 2
