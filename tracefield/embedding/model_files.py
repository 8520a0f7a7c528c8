"""Finds the default model's files, and downloads them once.

The files are pinned by digest: a mission records only the model's name, so that name has to mean
the same weights on every machine.
"""

import hashlib
import os
import sys
from pathlib import Path

from tracefield.core.errors import EmbeddingError

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
WEIGHTS = "onnx/model_quantized.onnx"
TOKENIZER = "tokenizer.json"
_SHA256 = {
    WEIGHTS: "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
    TOKENIZER: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
}
_OFFLINE_RECIPE = (
    f"run `hf download {REPOSITORY} {WEIGHTS} {TOKENIZER} --revision {REVISION} --local-dir DIR` "
    "on a machine that is online, copy DIR here and set TRACEFIELD_MODEL_DIR to it"
)


def read_model_file(name: str) -> bytes:
    """From $TRACEFIELD_MODEL_DIR if that is set, else from the Hugging Face cache or the hub."""
    if folder := os.environ.get("TRACEFIELD_MODEL_DIR"):
        return _read_verified(Path(folder).expanduser() / name, name)
    cached = _cached_snapshot() / name
    try:
        return _read_verified(cached, name)
    except EmbeddingError:
        return _read_verified(_download(name, replace=os.path.exists(cached)), name)


def _read_verified(path: Path, name: str) -> bytes:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise EmbeddingError(
            f"cannot read the model file '{path}' ({error.strerror}); {_OFFLINE_RECIPE}"
        ) from error
    if hashlib.sha256(content).hexdigest() != _SHA256[name]:
        raise EmbeddingError(
            f"the model file '{path}' is damaged or belongs to another model; {_OFFLINE_RECIPE}"
        )
    return content


def _cached_snapshot() -> Path:
    """The hub's documented cache layout. Importing its client would slow every cold start."""
    setting = os.environ.get
    home = setting("HF_HOME", os.path.join(setting("XDG_CACHE_HOME", "~/.cache"), "huggingface"))
    cache = setting("HF_HUB_CACHE", setting("HUGGINGFACE_HUB_CACHE", os.path.join(home, "hub")))
    folder = "models--" + REPOSITORY.replace("/", "--")
    return Path(os.path.expandvars(os.path.expanduser(cache)), folder, "snapshots", REVISION)


def _download(name: str, replace: bool) -> Path:
    from huggingface_hub import hf_hub_download

    print(f"tracefield: downloading {name} of {REPOSITORY}, once", file=sys.stderr)
    try:
        return Path(hf_hub_download(REPOSITORY, name, revision=REVISION, force_download=replace))
    except Exception as error:  # The hub's client lets its HTTP library's errors through.
        raise EmbeddingError(
            f"cannot download {name} of {REPOSITORY} ({type(error).__name__}: {error}); "
            f"check the connection and try again, or {_OFFLINE_RECIPE}"
        ) from error
