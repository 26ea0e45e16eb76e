"""A policy that lives in a database: a journal of events, and a snapshot part-way through it."""
