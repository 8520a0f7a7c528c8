"""Real texts and questions for the speed benchmarks, and an embedder that only looks them up."""

import ast
import json
import random
import re
import sysconfig
from pathlib import Path

import numpy as np

from tracefield.embedding import encoder_for

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")


def messages(data):
    """The distinct messages of the agent runs in DATA/agent-runs."""
    runs = [json.loads(path.read_bytes()) for path in sorted(data.glob("agent-runs/*.json"))]
    texts = (message["text"] for run in runs for message in run["messages"])
    return list(dict.fromkeys(text for text in texts if text.strip()))


def _english_sets(data):
    paths = [path for path in sorted(data.glob("retrieval/*.json")) if "zh" not in path.stem]
    return [json.loads(path.read_bytes()) for path in paths]


def _docstrings():
    for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
                yield ast.get_docstring(node) or ""


def _sentences(documents):
    found = (" ".join(s.split()) for text in documents for s in _SENTENCE_END.split(text))
    return list(dict.fromkeys(sentence for sentence in found if 30 <= len(sentence) <= 300))


def sentences(data, count):
    """Distinct sentences of the documents and agent runs, then of Python's docstrings, shuffled."""
    documents = [text for found in _english_sets(data) for text in found["documents"].values()]
    found = _sentences(documents + messages(data))
    if len(found) < count:
        found = list(dict.fromkeys(found + _sentences(_docstrings())))
    if len(found) < count:
        raise SystemExit(f"{data} gives {len(found):,} sentences, and {count:,} are needed")
    return random.Random(0).sample(found, count)


def questions(data, count):
    asked = sorted({q["text"].strip() for found in _english_sets(data) for q in found["questions"]})
    return random.Random(0).sample(asked, count)


class GivenVectors:
    """The default model's vectors, worked out beforehand, so that only the engine is timed."""

    name = "given"
    dim = 384

    def __init__(self, texts):
        self.table = dict(zip(texts, encoder_for(None).vectors(texts), strict=True))

    def embed(self, texts):
        return np.array([self.table[text] for text in texts])

    def passages(self, text):
        return [(0, len(text))]

    def pairs(self, texts, count):
        """More texts than the data has: two sentences each, with the mean of their vectors."""
        draw, made = random.Random(0), {}
        while len(made) < count:
            a, b = draw.sample(texts, 2)
            made[f"{a} {b}"] = (self.table[a] + self.table[b]) / 2
        self.table |= made
        return list(made)
