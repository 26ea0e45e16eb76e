"""Data structures and formulas that the learners are built from."""
