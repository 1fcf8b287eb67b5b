"""Finds groups that are worse than their table. `groups` and `gaps` with a reference share it."""
