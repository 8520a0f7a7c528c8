"""Turns text into passages and vectors. Importing this loads no model and no model runtime."""

from tracefield.embedding.encoder import Encoder, encoder_for
from tracefield.embedding.minilm import DEFAULT_MODEL
from tracefield.embedding.protocol import Embedder

__all__ = ["DEFAULT_MODEL", "Embedder", "Encoder", "encoder_for"]
