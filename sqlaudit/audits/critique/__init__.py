"""Whether the conclusion drawn from a GROUP BY holds: a verdict, a score, and the evidence."""
