"""From features as users have them to the vector that a learner sees.

A number x becomes (x − centre)/scale, cut off at ± its bound; a category becomes an indicator.

Where the centre and the scale are not given, they are the median and the median deviation of the
first values, and the feature counts as 0 until then. They are found again only if they prove ten
times off early on, as they are when bots came first. The bound doubles while many visits exceed
it, which follows a drift without changing the meaning of what has been learned.
"""

from typing import NamedTuple

from unswayed.core.arrays import Floats, Ints, Words
from unswayed.core.streams import Stream, uniform

FIRST_BOUND = 5.0  # in scales
SAMPLE = 64  # values kept of each feature
FIRST_LOOK = 16  # visits
LARGEST, LEAST_SCALE = 1e100, 1e-40  # the squares of their ratio stay finite

_SETTLING = 1024  # visits
_FAR_OFF = 10.0
_NORMAL_MAD = 0.6745  # standard deviations


class Encoding(NamedTuple):
    """Arrays are (features,), as the user declared them."""

    categories: Ints  # 0 for a number
    centre: Floats
    scale: Floats  # infinite until it is known
    bound: Floats
    unit: float  # multiplies every entry


class Survey(NamedTuple):
    """What is known of each feature's values. Arrays are (features,) unless it says otherwise."""

    is_open: Ints  # its centre and scale are not yet fixed
    # (features, SAMPLE) drawn evenly from the values to which it changed. Leaving out repeats
    # gives a spread to a feature that is nearly always 0.
    sample: Floats
    last: Floats
    changes: Ints
    cut_off: Ints  # visits beyond the bound since the last review
    visits: Ints  # (3,) so far, at the last review, and at the next
    stream: Words  # (1,)


def encode(code: Encoding, raw: Floats, first: int, out: Floats, place: int, step: int) -> None:
    """Write the features from `raw[first]` on into `out[place::step]`."""
    for j in range(len(code.categories)):
        x = raw[first + j]
        if code.categories[j]:
            for category in range(code.categories[j]):
                out[place] = code.unit * (x == category)
                place += step
        else:
            z = (x - code.centre[j]) / code.scale[j]
            out[place] = code.unit * min(max(z, -code.bound[j]), code.bound[j])
            place += step


def observe(code: Encoding, survey: Survey, raw: Floats, first: int, scratch: Floats) -> None:
    """Take note of a visit's features, which begin at `raw[first]`."""
    visits = survey.visits[0] = survey.visits[0] + 1
    is_review, share = visits >= survey.visits[2], uniform(Stream(survey.stream, 0))
    for j in range(len(code.categories)):
        x, is_new = raw[first + j], False
        survey.cut_off[j] += abs(x - code.centre[j]) > code.bound[j] * code.scale[j]
        if survey.is_open[j] and (x != survey.last[j] or not survey.changes[j]):
            count = survey.changes[j] = survey.changes[j] + 1
            place = count - 1 if count <= SAMPLE else int(share * count)
            if place < SAMPLE:
                survey.sample[j, place] = x
            survey.last[j], is_new = x, count <= FIRST_LOOK < visits
        if is_review:
            if 4 * survey.cut_off[j] > visits - survey.visits[1] and not code.categories[j]:
                code.bound[j] *= 2.0
            survey.cut_off[j] = 0
        if survey.is_open[j] and (is_review or is_new):
            _fit(code, survey, j, scratch)
    if is_review:
        survey.visits[1], survey.visits[2] = visits, visits + max(visits // 4, FIRST_LOOK)


def _fit(code: Encoding, survey: Survey, j: int, scratch: Floats) -> None:
    count, apart = min(survey.changes[j], SAMPLE), 0
    for place in range(count):
        _insert(scratch, place, survey.sample[j, place])
    centre, is_early = scratch[(count - 1) // 2], survey.visits[0] <= _SETTLING
    for place in range(count):
        if survey.sample[j, place] != centre:
            _insert(scratch, apart, abs(survey.sample[j, place] - centre))
            apart += 1
    if apart:
        scale = max(scratch[(apart - 1) // 2] / _NORMAL_MAD, LEAST_SCALE)
        is_too_narrow = max(scale, abs(centre - code.centre[j])) > _FAR_OFF * code.scale[j]
        if _FAR_OFF * scale < code.scale[j] or (is_too_narrow and is_early):
            code.centre[j], code.scale[j], code.bound[j] = centre, scale, FIRST_BOUND
    survey.is_open[j] = is_early or count < SAMPLE


def _insert(ordered: Floats, count: int, value: float) -> None:
    while count and ordered[count - 1] > value:
        ordered[count] = ordered[count - 1]
        count -= 1
    ordered[count] = value
