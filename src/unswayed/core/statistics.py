"""Intervals over independent runs."""

import numpy as np
from numpy.typing import ArrayLike

from unswayed.core.arrays import Floats
from unswayed.core.errors import InputError


def interval_margin(spread: ArrayLike, count: ArrayLike, confidence: float = 0.95) -> Floats:
    """Half the Student's t interval of a mean, from the samples' standard deviation."""
    from scipy.special import stdtrit

    if not 0 < confidence < 1:
        raise InputError(f"confidence should be between 0 and 1, not {confidence}")
    n = np.asarray(count, float)
    return np.asarray(stdtrit(n - 1, (1 + confidence) / 2) * np.asarray(spread) / np.sqrt(n))


def mean_interval(samples: Floats, confidence: float = 0.95) -> tuple[Floats, Floats, Floats]:
    """The mean along axis 0 and the ends of its interval, which are NaN for one sample."""
    mean = samples.mean(axis=0)
    spread = samples.std(axis=0, ddof=1) if len(samples) > 1 else mean * np.nan
    margin = interval_margin(spread, len(samples), confidence)
    return mean, mean - margin, mean + margin


def wilson_interval(share: Floats, trials: Floats) -> tuple[Floats, Floats]:
    """The ends of a proportion's 95% interval, which stay inside [0, 1]."""
    z = 1.96
    centre = share * trials + z**2 / 2
    margin = z * np.sqrt(trials * share * (1 - share) + z**2 / 4)
    low, high = np.clip(np.array([centre - margin, centre + margin]) / (trials + z**2), 0, 1)
    return low, high
