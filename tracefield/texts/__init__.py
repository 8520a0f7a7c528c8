"""Reads text in bulk: text and Markdown files, folders of them, and JSON Lines."""

from tracefield.texts.reading import ImportedTexts, read_texts
from tracefield.texts.records import ImportedText

__all__ = ["ImportedText", "ImportedTexts", "read_texts"]
