"""Rules: what all or nearly all rows of a table meet. Each kind has a file."""

from sqlaudit.rules.rule import Rule, Suspect
from sqlaudit.rules.ruleset import Rules, declare_rules, learn_rules

__all__ = ["Rule", "Rules", "Suspect", "declare_rules", "learn_rules"]
