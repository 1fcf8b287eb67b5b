"""Findings, saving, and the catalog of saved runs."""
