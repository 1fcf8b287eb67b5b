"""Ways to count. Each is exact and states its cost, and the planner takes the cheapest."""
