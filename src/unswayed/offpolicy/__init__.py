"""What another policy would have earned, estimated from a log with propensities."""

from unswayed.offpolicy.estimators import Estimate, Estimates, estimate
from unswayed.offpolicy.evaluating import Evaluation, evaluate

__all__ = ["Estimate", "Estimates", "Evaluation", "estimate", "evaluate"]
