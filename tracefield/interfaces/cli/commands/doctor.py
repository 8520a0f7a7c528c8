"""Checking an installation."""

import sys

from tracefield.interfaces.cli import output
from tracefield.interfaces.cli.app import chosen_url, command


@command()
def doctor() -> None:
    """Check Redis, the model and the workers. Exits with 1 if something cannot work."""
    from tracefield.workers.diagnosis import diagnose

    findings = diagnose(chosen_url())
    ok = all(finding.status != "failed" for finding in findings)
    rows = (
        (f.check, f.status, f.detail + (f"\nRemedy: {f.remedy}" if f.remedy else ""))
        for f in findings
    )
    output.report_table({"ok": ok, "findings": findings}, ("check", "status", "detail"), rows, "")
    sys.exit(0 if ok else 1)
