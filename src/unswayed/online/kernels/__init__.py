"""A policy's compiled code, and the arrays that it works on.

The routines call the learner by address, so they are compiled once for all learners.
Each takes only the arrays that it needs, because compiling slows sharply with their number.
"""
