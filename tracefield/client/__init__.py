"""The Python API. Each operation is written once, and runs sync or async by its object's mode."""
