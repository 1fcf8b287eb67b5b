"""Attributes, the counter that compiles to SQL, and the walk over patterns."""
