"""A mission's log in Redis, and the replica that a process folds from it."""
