"""From a log to a model of its arms, the cheapest attacks, and the advice."""
