"""A mission with every kind of event in it."""

from tracefield import TraceType

FINDINGS = [
    "The login form accepts passwords of any length",
    "Session cookies lack the secure flag",
    "The billing service retries a failed charge three times",
    "Invoices are rendered from a template that is never escaped",
    "Password reset links stay valid for a week",
    "Die Suche ignoriert Umlaute, 検索は遅い",
]


def act_out(mission):
    """Everything but completing. It erases only what no query was ranked against."""
    field, medium, claims = mission.field, mission.medium, mission.claims
    slip = field.inject("The staging password is plum-orchard", agent_id="scout")
    field.erase(slip.id, agent_id="lead")
    patterns = field.inject_many(FINDINGS, agent_id="scout", tags=["review"])
    field.inject(FINDINGS[1], agent_id="auditor", tags=["cookies"], idempotency_key="again")
    field.query("how long is a password reset link valid", agent_id="writer", top_k=3)
    field.inject("Password reset links stay valid for an hour", "lead", supersedes=patterns[4].id)
    field.retract(patterns[2].id, agent_id="lead")

    medium.add_edges([("login", "session"), ("session", "billing"), ("billing", "invoice")])
    medium.add_edge("invoice", "legacy")
    medium.deposit("login", "scout", 2.0, deadline=medium.time + 40)
    medium.deposit("session", "scout", 1.0, TraceType.BELIEF, proposition="cookies leak")
    medium.deposit("billing", "auditor", 0.5, TraceType.PREFERENCE)
    medium.deposit("invoice", "auditor", 1.0, TraceType.ANTIBODY, pattern_signature="raw html")
    medium.freeze_baseline()
    medium.tick(3.5)
    medium.deposit("billing", "lead", 0.25, TraceType.RESOLUTION)
    medium.revoke_antibody("raw html", "lead")
    medium.remove_node("legacy")

    claim = claims.acquire("session", "fixer", ttl=600)
    claims.acquire("session", "auditor")
    claim.renew()
    claim.finish(evidence="the flag is set in the cookie middleware")
    claims.acquire("invoice", "fixer").release()
    medium.tick(2)
    field.query("session cookies", agent_id="writer", tags=["review"])
    mission.erase(field.query("a question better forgotten", agent_id="writer").seq, "lead")
    field.inject("The review is over", agent_id="lead", key="status")
    return mission
