"""The tools that a model calls. Each is declared once, and every host offers the same ones."""
