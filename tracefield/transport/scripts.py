"""Lua scripts, kept in `.lua` files beside the code that runs them."""

import hashlib
from pathlib import Path


class Script:
    """The files' text, joined. With a shebang, Redis runs a script whole or refuses it whole.

    One that `finds_keys` uses keys that it is not given. A cluster cannot tell if those have
    moved yet, so such a script waits until a slot's migration is over.
    """

    def __init__(self, *files: Path, flags: str = "", finds_keys: bool = False) -> None:
        self.finds_keys = finds_keys
        # A login that may only read is refused the plain commands, whatever the script does.
        suffix = b"_RO" if flags == "no-writes" else b""
        self.by_sha, self.by_source = b"EVALSHA" + suffix, b"EVAL" + suffix
        shebang = f"#!lua flags={flags}" if flags else "#!lua"
        self.source = "\n".join([shebang, *(file.read_text("utf-8") for file in files)]).encode()
        self.sha = hashlib.sha1(self.source, usedforsecurity=False).hexdigest().encode()
