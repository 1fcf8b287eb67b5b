"""A user's SQL taken apart: its groups, lineage, aggregates and formulas."""
