"""To be removed with its last test."""

SMALL_TABLE = 0
