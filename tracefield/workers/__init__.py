"""The process that projects missions and wakes their ticks. `docs/operations.md` describes it."""
