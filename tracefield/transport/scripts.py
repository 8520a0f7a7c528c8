"""Lua scripts, kept in `.lua` files beside the code that runs them."""

import hashlib
from pathlib import Path


class Script:
    """The files' text, joined. With a shebang, Redis runs a script whole or refuses it whole."""

    def __init__(self, *files: Path, flags: str = "") -> None:
        shebang = f"#!lua flags={flags}" if flags else "#!lua"
        self.source = "\n".join([shebang, *(file.read_text("utf-8") for file in files)]).encode()
        self.sha = hashlib.sha1(self.source, usedforsecurity=False).hexdigest().encode()
