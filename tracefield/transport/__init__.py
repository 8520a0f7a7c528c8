"""How an operation reaches Redis, written once for sync and async callers.

An operation is a generator. It yields requests (`steps`), and a mode (`modes`) carries them out.
"""
