"""Every tool, in the order that a model sees them."""

from tracefield.tools import claims, field, medium

TOOLS = {
    tool.name: tool
    for tool in (
        field.field_query,
        field.field_inject,
        field.field_read,
        field.field_measure,
        medium.medium_sense,
        medium.medium_hotspots,
        medium.medium_deposit,
        medium.medium_check_antibody,
        claims.claim_acquire,
        claims.claim_renew,
        claims.claim_release,
        claims.claim_finish,
    )
}
