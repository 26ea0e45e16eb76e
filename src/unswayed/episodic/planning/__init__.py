"""The optimistic planner, and the counts that it plans from."""
