"""Every limit on input. `docs/limits.md` lists them for users."""

TEXT_BYTES = 4 * 2**20
# Normalising a run of combining marks takes quadratic time. Real text has a few at most.
MARKS_IN_A_ROW = 100
NAME_CHARACTERS = 1024
MISSION_ID_CHARACTERS = 128
NAMES_PER_CALL = 256
TEXTS_PER_CALL = 1_000_000
TOP_K = 10_000
DIMENSIONS = 16_384
# One Redis value holds 512 MiB; an event or a payload must fit with room to spare.
RECORD_BYTES = 400 * 2**20

GRAPH_NODES = 20_000_000
GRAPH_EDGES = 20_000_000
FILE_BYTES = 2 * 2**30
NESTING_DEPTH = 100
# How much longer aliases may make a document: ample for shared defaults.
YAML_ALIAS_CHARACTERS = 5_000_000

INTENSITY = 1e9
TICK_UNITS = 1e9
DEADLINE_UNITS_AHEAD = 1e6
# Rates, bonuses, caps and the like. Products of these stay far inside float64.
FACTOR = 1e6
SUBSTEPS = 10_000
TICK_SECONDS_MIN = 0.1
TICK_SECONDS_MAX = 86_400.0
TTL_SECONDS = 366 * 86_400.0

# The HTTP server. A body has room for the longest text with every character escaped.
BODY_BYTES = 32 * 2**20
PAGE_ITEMS = 1000
OPEN_MISSIONS = 64
OPEN_MISSIONS_BYTES = 2**30
OPEN_FILES = 8
EVENT_STREAMS = 1000
