"""What a scripted reviewer notices in a Python file. It stands in for an LLM, and runs no code."""

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

_LONG_FUNCTION_LINES = 100
_MANY_BRANCHES = 25
_BRANCHES = (ast.If, ast.For, ast.While, ast.ExceptHandler, ast.IfExp, ast.match_case)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_REMINDER = re.compile(r"#\s*(?:TO[D]O|FIX[M]E|XXX|HACK)\b[:\s]*(\S.{10,160})")
_DANGEROUS_CALLS = {
    "eval": "runs a string as code, which is unsafe with untrusted input",
    "exec": "runs a string as code, which is unsafe with untrusted input",
    "pickle.load": "unpickles data, which can run arbitrary code",
    "pickle.loads": "unpickles data, which can run arbitrary code",
    "os.system": "runs a shell command, which risks command injection",
    "os.popen": "runs a shell command, which risks command injection",
    "hashlib.md5": "uses a weak cryptographic hash",
    "hashlib.sha1": "uses a weak cryptographic hash",
    "tempfile.mktemp": "picks a temporary file name that another process can take first",
}


@dataclass(frozen=True)
class Finding:
    topic: str
    text: str
    severity: float  # Above 0, and at most 1.


def inspect_module(path: Path) -> list[Finding]:
    """The findings in one file, gravest first."""
    try:
        source = path.read_bytes()
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
        findings = [*_in_code(tree, "the module"), *_in_comments(source)]
    except (SyntaxError, ValueError, OSError, RecursionError, MemoryError) as error:
        return [Finding("errors", f"The file cannot be parsed: {ascii(str(error))[:200]}", 1.0)]
    return sorted(findings, key=lambda finding: -finding.severity)


def _in_code(parent: ast.AST, scope: str) -> Iterator[Finding]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, _FUNCTIONS):
            yield from _in_function(node)
            yield from _in_code(node, f"{node.name}()")
            continue
        if isinstance(node, ast.ExceptHandler):
            yield from _in_handler(node, scope)
        elif isinstance(node, ast.Call) and (danger := _DANGEROUS_CALLS.get(_callee(node))):
            text = f"{scope} calls {_callee(node)} on line {node.lineno}: it {danger}."
            yield Finding("security", text, 1.0)
        elif isinstance(node, ast.Global):
            names = ", ".join(node.names)
            text = f"{scope} changes the global state {names}, which threads share."
            yield Finding("state", text, 0.7)
        yield from _in_code(node, scope)


def _callee(call: ast.Call) -> str:
    match call.func:
        case ast.Name(id=name):
            return name
        case ast.Attribute(value=ast.Name(id=module), attr=name):
            return f"{module}.{name}"
    return ""


def _in_handler(handler: ast.ExceptHandler, scope: str) -> Iterator[Finding]:
    caught = "" if handler.type is None else ast.unparse(handler.type)
    raises = any(isinstance(node, ast.Raise) for node in ast.walk(handler))
    if not caught and not raises:
        text = f"{scope} has a bare except on line {handler.lineno}, which catches even Ctrl-C."
        yield Finding("errors", text, 0.9)
    elif caught in ("Exception", "BaseException", "OSError") and _does_nothing(handler.body):
        text = f"{scope} silently swallows any {caught} on line {handler.lineno}, hiding errors."
        yield Finding("errors", text, 0.8)


def _does_nothing(body: list[ast.stmt]) -> bool:
    return all(isinstance(statement, ast.Pass | ast.Continue) for statement in body)


def _in_function(function: ast.FunctionDef | ast.AsyncFunctionDef) -> Iterator[Finding]:
    lines = (function.end_lineno or function.lineno) - function.lineno + 1
    branches = sum(isinstance(node, _BRANCHES) for node in ast.walk(function))
    if lines >= _LONG_FUNCTION_LINES or branches >= _MANY_BRANCHES:
        text = f"{function.name}() is a complex function: {lines} lines and {branches} branches."
        yield Finding("complexity", text, min(0.9, 0.5 + branches / 100))
    defaults = [*function.args.defaults, *function.args.kw_defaults]
    if any(isinstance(default, ast.List | ast.Dict | ast.Set) for default in defaults):
        text = f"{function.name}() has a mutable default argument, shared between all its calls."
        yield Finding("state", text, 0.8)


def _in_comments(source: bytes) -> Iterator[Finding]:
    for number, line in enumerate(source.decode(errors="replace").splitlines(), 1):
        if reminder := _REMINDER.search(line):
            text = f'A comment on line {number} marks unfinished work: "{reminder[1].strip()}"'
            yield Finding("unfinished", text, 0.6)
