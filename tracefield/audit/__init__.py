"""Checking, explaining and moving a mission's record. Nothing here needs a model."""
