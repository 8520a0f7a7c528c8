"""What the audit commands share: a mission or a file as their subject, and events in words."""

import os
import re
from typing import TYPE_CHECKING, Any

import click

import tracefield
from tracefield.interfaces.cli import output
from tracefield.interfaces.cli.app import open_mission
from tracefield.texts.names import counted

if TYPE_CHECKING:
    from tracefield import Event, Mission, Past, Sync

record_argument = click.argument("record", metavar="MISSION|FILE")


def moment(text: str) -> float | str:
    """Unix seconds as a number, and anything else as it is, to be read as ISO 8601."""
    return float(text) if re.fullmatch(r"[0-9]+(\.[0-9]*)?", text) else text


def seq_in(subject: str) -> int | None:
    """The event that an argument names, if it is a number. A pattern's id has 16 digits."""
    return int(subject) if re.fullmatch("[0-9]{1,15}", subject) else None


def open_record(record: str) -> "Mission[Sync] | Past[Sync]":
    """A name that could be either is the mission's, unless it is plainly that of an export."""
    from tracefield.core import checks

    try:
        checks.mission_id(record)
    except tracefield.InvalidInput:
        return tracefield.load(record)
    if "." in record and _is_export(record) and (past := tracefield.load(record)).id != record:
        return past
    try:
        return open_mission(record)
    except tracefield.NotFound as error:
        if os.path.isfile(record):
            return tracefield.load(record)
        if "." not in record:
            raise
        raise tracefield.NotFound(f"no file {record!r}, and {error}") from None


def _is_export(path: str) -> bool:
    from tracefield.audit.frames import SIGNATURE

    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(len(SIGNATURE)) == SIGNATURE


def summary(event: "Event") -> str:
    """What an event did, on one line."""
    data = event.data
    texts = (data.get(name) for name in ("text", "proposition", "pattern_signature", "evidence"))
    text = "(erased)" if data.get("erased") else output.excerpt(next(filter(None, texts), ""), 100)
    match event.kind:
        case "start" | "inject":
            replaced = "".join(f" supersedes {id}" for id in data["supersedes"])
            subject = data["pattern"] + replaced
        case "query":
            subject = f"{counted(len(data['hits']), 'hit')} for"
        case "read":
            subject = f"{data['pattern']} from character {data['start']} to {data['end']}"
        case "retract" | "erase":
            subject = data["pattern"] or f"event {data['target']}"
        case "add_graph":
            subject = graph_size(data["nodes"], data["edges"])
        case "remove_graph":
            subject = graph_size(len(data["nodes"]), len(data["edges"]))
        case "deposit":
            subject = f"{data['trace_type']} {data['intensity']:g} on {data['node_id']}"
        case "tick":
            subject = f"time +{data['units']:g}"
        case "acquire" | "renew" | "release" | "finish":
            subject = data["resource"]
        case "complete":
            subject = "with purge" if data["purge"] else ""
        case _:
            subject = ""
    return f"{subject} {text}".strip() + (" (refused)" if data.get("refused") else "")


def graph_size(nodes: int, edges: int) -> str:
    return f"{counted(nodes, 'node')} and {counted(edges, 'edge')}"


def print_section(title: str, columns: tuple[str, ...], rows: list[Any], most: int) -> None:
    """A titled table of the first rows, if there are any."""
    if rows:
        output.say(
            f"\n{title}" + (f" (the first {most} of {len(rows)})" if len(rows) > most else "")
        )
        output.print_table(columns, rows[:most])
