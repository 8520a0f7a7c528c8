"""Calls that a model may send, each with what its error must say. The graph has a node "hub"."""

from tracefield.core import limits

BAD_CALLS = [
    ("field_serch", {}, "no tool 'field_serch'; use one of field_query"),
    ("field_inject", {}, "needs the argument 'text'"),
    ("field_inject", {"text": "x", "agent_id": "boss"}, "has no argument 'agent_id'"),
    ("field_inject", {"text": "  "}, "text must not be blank"),
    ("field_inject", {"text": None}, "text must be a string, not None"),
    ("field_inject", {"text": ["x"]}, "text must be a string"),
    ("field_inject", {"text": "x" * (limits.TEXT_BYTES + 1)}, "past the limit"),
    ("field_inject", {"text": "x", "strength": 5}, "strength must be above 0 and at most 1, not 5"),
    ("field_inject", {"text": "x", "key": "a\x1b[2J"}, "key must be printable"),
    ("field_inject", {"text": "x", "supersedes": "0123456789abcdef"}, "no pattern '0123"),
    ("field_query", {"text": "x", "top_k": -1}, "top_k must be from 1"),
    ("field_query", {"text": "x", "top_k": "few"}, "top_k must be a whole number, not 'few'"),
    ("field_read", {"id": 7}, "id must be a string"),
    ("medium_sense", {"node_id": "hubb"}, "did you mean 'hub'"),
    ("medium_sense", {"node_id": ["hub"]}, "node_id must be a string"),
    ("medium_hotspots", {"n": 1e30}, "n must be from 1"),
    ("medium_deposit", {"node_id": "hub", "intensity": -1}, "intensity must be from 0"),
    ("medium_deposit", {"node_id": "hub", "trace_type": "scent"}, "trace_type must be one of"),
    ("medium_deposit", {"node_id": "hub", "trace_type": "antibody"}, "needs a pattern_signature"),
    ("medium_check_antibody", {"pattern_signature": ""}, "must not be blank"),
    ("claim_acquire", {"resource": "x" * 2000}, "the limit is 1,024"),
    ("claim_finish", {"resource": "hub"}, 'Nobody holds "hub"'),
]
