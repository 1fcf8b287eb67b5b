"""The score of a claim over its refinements, as its paper defines it."""
