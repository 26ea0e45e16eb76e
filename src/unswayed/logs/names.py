"""What columns are usually called. A name proposes a role; the data confirm it."""

import re
from collections.abc import Iterable


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _with_plurals(names: Iterable[str]) -> frozenset[str]:
    return frozenset(name + ending for name in names for ending in ("", "s", "es"))


def _with_ids(names: Iterable[str]) -> frozenset[str]:
    return frozenset(name + ending for name in names for ending in ("", "_id", "_name", "_key"))


DURATIONS = _with_plurals(_names("latency latencies rtt delay ping lag response_time"))
COSTS = DURATIONS | _with_plurals(_names("cost loss error failure timeout bounce"))
GAINS = _with_plurals(_names("reward revenue profit payoff sales income amount throughput"))
EVENTS = _with_plurals(_names("click conversion purchase signup success win open order install"))
AMOUNTS = (GAINS - _names("reward rewards")) | DURATIONS | _names("cost costs")
RATES = _names("rate ctr cvr pct percent")
AVERAGES = RATES | _names("mean avg average per")
OUTCOMES = EVENTS | _names("clicked converted purchased opened")
REWARDS = COSTS | GAINS | OUTCOMES | _names("outcome")

ARMS = _with_ids(_names("arm action item variant variation treatment headline creative ad"))
EXPOSURES = _with_plurals(_names("impression trial pull visitor view visit session exposure"))
COUNTS = _with_plurals(_names("impression trial pull visitor")) | _names(
    "count n views visits sessions users sent exposures requests"
)
PROPENSITIES = _names("propensity pscore prob proba probability")
WEIGHTS = _names("weight ipw ips inverse inv")
_EXPERIMENTS = _names("test experiment exp study")
FAILURES = _names("failures fails losses misses non_conversions no_clicks not_converted")
SEGMENTS = _names("country region city device os browser platform gender age segment channel app")
POSITIONS = _with_ids(_names("position slot rank placement pos"))
SOURCES = (_names("ip ipv4 addr"), _names("user uid visitor customer cookie"), _names("device"))

COARSE_TIMES = _names("hour minute day week")
TIMES = COARSE_TIMES | _names(
    "time timestamp ts t date datetime event_time event_timestamp event_date created_at round step"
)
INDEXES = TIMES | {"", "index", "idx", "id", "row", "unnamed_0"}
NOTES = _with_plurals(_names("note remark comment"))

_OTHER_ARMS = _with_ids(_names("group version option choice bucket server route model"))
_NOT_SOURCES = _names("type agent feature category model age count cnt n num total unique ids")
_NOT_REWARDS = _names("id time date at ts timestamp type prob probability") | AVERAGES


def plain_name(name: str) -> str:
    """A column's name without its letter case, spaces and punctuation: "Item ID" is item_id."""
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)).strip("_").casefold()


def mentions(name: str, words: Iterable[str]) -> bool:
    """Whether a name is one of `words` or holds one, as latency_ms does."""
    plain = f"_{plain_name(name)}_"
    return any(f"_{word}_" in plain for word in words)


def rank(role: str, name: str) -> int | None:
    """How well a name fits a role, from 0 for its usual names; None if it does not."""
    plain = plain_name(name).removeprefix("total_").removeprefix("num_")
    match role:
        case "arm":
            fits = [plain in ARMS, plain in _OTHER_ARMS, _ends_with(plain, ARMS | _OTHER_ARMS)]
        case "reward":
            is_described = mentions(plain, REWARDS) and not mentions(plain, _NOT_REWARDS)
            fits = [
                plain in REWARDS,
                is_described or mentions(plain, DURATIONS),
                plain in ("y", "value", "score", "result", "label"),
                mentions(plain, ("ctr", "cvr"))
                or (mentions(plain, RATES) and mentions(plain, EVENTS | {"conv"})),
            ]
        case "count":
            fits = [plain in COUNTS, _abbreviates_impressions(plain)]
        case "propensity":
            fits = [
                plain
                in (
                    "propensity",
                    "propensity_score",
                    "pscore",
                    "action_prob",
                    "action_probability",
                ),
                plain in ("probability", "prob"),
            ]
        case "position":
            fits = [
                plain in POSITIONS,
                _ends_with(plain, POSITIONS) and not mentions(plain, AVERAGES),
            ]
        case "source":
            is_id = not mentions(plain, _NOT_SOURCES)
            fits = [is_id and mentions(plain, words) for words in SOURCES]
            fits.insert(0, plain in ("source", "source_id", "source_hash"))
        case _:  # beside a date, "time" is the time of day; beside a timestamp, others add nothing
            stamps = "timestamp", "datetime", "ts", "created_at"
            tiers = [mentions(plain, words) for words in (stamps, ["date"], ["time"])]
            fits = [plain in TIMES and fit for fit in (*tiers, plain not in COARSE_TIMES, True)]
    return fits.index(True) if any(fits) else None


def _ends_with(plain: str, words: frozenset[str]) -> bool:
    return any(plain.endswith(f"_{word}") for word in words)


def _abbreviates_impressions(plain: str) -> bool:
    """True of "Impr.", imps, Impressionen and ad_impressions, and not of impression_id."""
    stems = (word.removesuffix("s")[:6] for word in plain.split("_"))
    return not is_measure(plain) and any(len(s) > 2 and "impression".startswith(s) for s in stems)


def is_measure(name: str) -> bool:
    """Whether a name is that of a reward, an average, an id or a time, and so of no count."""
    return mentions(name, _NOT_REWARDS | REWARDS | {"share"})


def is_experiment(name: str) -> bool:
    """True of test, ab_test_id and "Study name", and not of is_test_user or experiment_day."""
    plain = re.sub(r"_(id|name|key|no|number|code|label)$", "", plain_name(name))
    return plain.rpartition("_")[2] in _EXPERIMENTS and not mentions(plain, ["is"])
