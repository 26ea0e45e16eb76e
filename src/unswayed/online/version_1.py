"""Reading version 1 of the saved policy. See docs/formats.md."""

import math
import secrets
from typing import Any

import numpy as np

from unswayed.online.kernels import ring, silence
from unswayed.online.kernels.rules import NEVER
from unswayed.storage.archive import Arrays, Contents


def plain_learner(recipe: dict[str, Any]) -> dict[str, Any]:
    return {"name": recipe["name"], **recipe["settings"]}


def migrate_saved(old: Contents) -> Contents:
    """Closed decisions kept only their status, so they cannot be retracted."""
    header, counts, pending = old.header, old.header["counts"], old.group("pending")
    arms, made, writer = len(header["arms"]), counts["decisions"], int(header["lineage"], 16)
    status = old.arrays["recent/status"]
    first, is_open = made + 1 - len(status), ring.is_open(status)
    if not np.array_equal(first + np.flatnonzero(is_open), pending["number"]):
        raise ValueError("its pending decisions do not add up")
    old.checked("pending/arm", "i", pending["number"].shape, -1, arms - 1)

    def column(values: Any, blank: float) -> Any:
        filled = np.full(len(status), blank, values.dtype)
        filled[is_open] = values
        return filled

    def differences(values: Any) -> Any:
        return np.diff(values, prepend=0).astype("<i8")

    # One key, after the live arms', stands for every arm that has been retired.
    names = header["arms"] + ["(retired)"] * bool((pending["arm"] < 0).any())
    learner = {
        name: array
        for name, array in old.arrays.items()
        if name.startswith(("arms/", "per_arm/", "shared/"))
    } | {
        "arms/key": np.arange(arms),
        "arms/silent": np.zeros(arms, np.int64),
        "progress/known": np.array([len(names)]),
        "progress/stream": np.array([header["stream"]], np.uint64),
        "progress/rounds": np.array([made]),
        "progress/taught": np.array([made - counts["pending"]]),
    }
    zeros, nothing = np.zeros(len(status), np.int64), np.zeros(0, np.int64)
    groups: dict[str, Arrays] = {
        "checkpoint/0": learner,
        "recent": {
            "writer": differences(zeros + writer),
            "sequence": differences(np.arange(first, made + 1)),
            "arm": column(pending["arm"] % len(names), 0),
            "probability": np.minimum(column(pending["probability"], math.nan), 1.0),
            "tag": differences(column(pending["tag"], 0)),
            "time": column(pending["time"], 0.0),
            "source": zeros,
            "offer": zeros,
            "reward": column(pending["reward"], math.nan),
            "status": status,
            "memo": np.zeros((len(status), 0)),
            "steps": nothing,
        },
        "silence": silence.blank_silence()._asdict(),
        "sources": dict.fromkeys(["key", "since", "decisions", "arm"], nothing)
        | dict.fromkeys(["halvings", "over_limit", "unsampled"], np.zeros(1, np.int64))
        | {"swept_at": np.array([-math.inf])},
        "offers": dict.fromkeys(["key", "length", "bits"], nothing),
        "ids": {
            "secret": np.frombuffer(secrets.token_bytes(16), np.uint64),
            "old_tokens": column(pending["token"], 0)[counts["oldest"] - first :],
            "writers": np.array([[writer, made, first - 1]]),
        },
    }
    configuration = {"learner": 0, "settings": header["settings"]}
    place = {"steps": 0, "made": made, "oldest": counts["oldest"]}
    held = int((status == ring.HELD).sum())
    fields: dict[str, Any] = configuration | {
        "learners": [plain_learner(header["learner"])],
        "release": "",
        "names": names,
        "counts": dict.fromkeys(ring.Counters._fields, 0) | counts | place,
        "marks": [place | {"change": None, "checkpoint": configuration}],
        "own_stream": secrets.randbits(64) if header["settings"]["seed"] is None else 0,
        "clock": float(pending["time"].max(initial=0.0)),
        "stale": NEVER,
        "urgent": False,
        "solvent_at": -NEVER,
        "old_writer": writer,
        "old_first": counts["oldest"],
    }
    fields["counts"] |= {"held": held, "first": first}
    arrays = {f"{group}/{n}": a for group, some in groups.items() for n, a in some.items()}
    return Contents(fields, learner | arrays)
