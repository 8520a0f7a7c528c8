"""Embedders whose vectors a test can predict."""

import re
import zlib

import numpy as np


class WordEmbedder:
    """Sums a fixed random vector for each word, so texts that share words are alike."""

    name = "words"
    dim = 64

    def __init__(self):
        self.embedded = []

    def embed(self, texts):
        self.embedded += texts
        return np.array([sum(map(self._word, re.findall(r"\w+", t.lower()) or [t])) for t in texts])

    def _word(self, word):
        return np.random.default_rng(zlib.crc32(word.encode())).standard_normal(self.dim)


class TableEmbedder:
    """Looks vectors up by text. Any other text is orthogonal to all that use the first axes."""

    name = "table"
    dim = 16

    def __init__(self, table):
        self.table = table

    def embed(self, texts):
        vectors = np.zeros((len(texts), self.dim))
        for vector, text in zip(vectors, texts, strict=True):
            given = self.table.get(text, [0] * (self.dim - 1) + [1])
            vector[: len(given)] = given
        return vectors
