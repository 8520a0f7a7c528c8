"""What workers make of a log, so that a dashboard can read a mission without folding it.

Only the vector set holds anything of a payload. The others refer to text by its event, so
erasing it never has to wait for a worker. `docs/projections.md` describes each key.
"""
