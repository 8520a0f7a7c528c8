"""Verifying, exporting, importing and erasing."""

import shutil
import sys
import tempfile

import click

from tracefield.interfaces.cli import output
from tracefield.interfaces.cli.app import (
    agent_option,
    command,
    connect,
    key_option,
    mission_argument,
    open_mission,
)
from tracefield.interfaces.cli.records import open_record, record_argument, seq_in
from tracefield.texts.names import counted


@command()
@record_argument
@click.option("--head", "--expected-head", "expected_head", help="A head that was kept elsewhere.")
def verify(record: str, expected_head: str | None) -> None:
    """Check that a mission or an export file is unchanged. Exits with 1 if it is not."""
    found = open_record(record).verify(expected_head)
    verdict = "OK" if found.ok else "DAMAGED"
    lines = [
        f"{verdict}: checked {counted(found.seq, 'event')}, "
        f"{counted(found.payloads_checked, 'payload')}, "
        f"{counted(found.snapshots_checked, 'snapshot')} and "
        f"{counted(found.queries_checked, 'query', 'queries')}.",
        *(f"  {problem}" for problem in found.problems),
    ]
    if found.payloads_erased or found.queries_unverifiable:
        lines.append(
            f"Payloads erased: {found.payloads_erased}. "
            f"Queries that cannot be verified: {found.queries_unverifiable}."
        )
    if found.ok:
        lines += f"head {found.head}", found.note
    output.report(found, "\n".join(lines))
    if not found.ok:
        sys.exit(1)


@command()
@mission_argument
@click.argument("path", required=False)
@click.option("--output", "-o", "named_path", help="The path, if it is not an argument.")
@click.option("--delete", is_flag=True, help="Then check the file, and delete the mission.")
def export(mission_id: str, path: str | None, named_path: str | None, delete: bool) -> None:
    """Write a mission to one file. PATH is MISSION.tracefield by default, or - for a pipe."""
    path = path or named_path or f"{mission_id}.tracefield"
    if path == "-" and (delete or sys.stdout.isatty()):
        raise click.UsageError("give a path: - is for a pipe, and --delete must check a file")
    mission = open_mission(mission_id)
    if path == "-":
        sys.stdout.buffer.writelines(mission.export_stream())
        return
    done = mission.export(path, delete=delete)
    output.report(
        done,
        f"{'Moved' if delete else 'Exported'} {mission_id} up to event {done.seq} to {path}. To "
        f"show later that it is unchanged, keep this head elsewhere:\n{done.head}",
    )


@command("import")
@click.argument("words", nargs=-1, required=True, metavar="[MISSION] PATH")
@click.option("--id", "mission_id", help="The mission's id. Default: the one in the file.")
@key_option
def import_(words: tuple[str, ...], mission_id: str | None, idempotency_key: str | None) -> None:
    """Restore an exported mission, whole or not at all. A PATH of - is standard input."""
    *named, path = words
    if len(named) + (mission_id is not None) > 1:
        raise click.UsageError("give one file, and at most one mission id")
    mission_id = named[0] if named else mission_id
    if path != "-":
        mission = connect().import_(path, mission_id, idempotency_key)
    else:
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(sys.stdin.buffer, copy)
            mission = connect().import_(copy, mission_id, idempotency_key)
    done = {
        "id": mission.id,
        "seq": mission.seq,
        "head": mission.head(),
        "digest": mission.digest(),
    }
    output.report(done, f"Imported {mission.id} up to event {done['seq']}, head {done['head']}.")


@command()
@mission_argument
@click.argument("subject", required=False, metavar="[PATTERN|SEQ]")
@click.option("--seq", type=int, help="An event whose payload is to go.")
@agent_option
@key_option
def erase(
    mission_id: str,
    subject: str | None,
    seq: int | None,
    agent_id: str,
    idempotency_key: str | None,
) -> None:
    """Delete the text and vectors of a pattern or of one event, for good."""
    if (subject is None) == (seq is None):
        raise click.UsageError("name one pattern or one event")
    seq = seq if subject is None else seq_in(subject)
    mission = open_mission(mission_id)
    if seq is not None:
        erased, what = mission.erase(seq, agent_id, idempotency_key), f"the payload of event {seq}"
    else:
        erased, what = (
            mission.field.erase(subject or "", agent_id, idempotency_key),
            f"pattern {subject}",
        )
    output.report({"erased": seq or subject, "seq": erased}, f"Erased {what} in event {erased}.")
