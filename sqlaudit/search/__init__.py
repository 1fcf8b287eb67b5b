"""Observed against expected, searched over patterns: what `groups` and `gaps` share."""
