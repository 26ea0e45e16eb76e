"""Labelled examples, from arrays, a table or a library's own data."""

from typing import Any, NamedTuple

import numpy as np

from unswayed.bandits.game import MAX_ARMS
from unswayed.core.arrays import Floats, Ints
from unswayed.core.errors import import_extra
from unswayed.logs.features import read_labelled

_FEW_ROWS = 20  # a toy may well have one row for each class


class Examples(NamedTuple):
    features: Floats  # (rows, features)
    classes: tuple[Any, ...]
    answers: Ints  # (rows,)


def from_arrays(data: Any, labels: Any) -> Examples:
    import pandas as pd

    try:
        given = data.toarray() if hasattr(data, "toarray") else data
        features = np.ma.filled(np.ma.asarray(given, float), np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"data should be a table of numbers, or a data frame: {error}") from None
    if features.ndim != 2 or not features.size:
        raise ValueError(f"data should be rows × features; its shape is {features.shape}")
    if not np.isfinite(features).all():
        row, column = np.argwhere(~np.isfinite(features))[0]
        raise ValueError(f"data holds {features[row, column]} in row {row}, column {column}")
    if np.shape(labels) not in ((len(features),), (len(features), 1)):
        raise ValueError(f"labels should give a class for each of the {len(features):,} rows")
    answers, classes = pd.factorize(np.ravel(labels), sort=True)
    if (answers < 0).any():
        raise ValueError(f"the label of row {answers.argmin()} is missing")
    if not 2 <= len(classes) <= MAX_ARMS:
        raise ValueError(f"labels should hold 2 to {MAX_ARMS:,} classes, not {len(classes):,}")
    numbers = np.asarray(pd.to_numeric(classes, errors="coerce"), float)
    if np.isfinite(numbers).all() and (numbers % 1).any():
        raise ValueError("the labels have fractions, so they look like measurements, not classes")
    if len(classes) == len(answers) > _FEW_ROWS:
        raise ValueError("every row has a label of its own, so they look like ids, not classes")
    return Examples(features, tuple(classes.tolist()), answers.astype(np.int64))


def from_table(source: Any, labels: Any) -> Examples:
    """`labels` is a column's name, or for a data frame, each row's class."""
    if labels is None or isinstance(labels, str):
        _, features, classes, answers = read_labelled(source, labels)
        checked = from_arrays(features, np.array(classes, object)[answers])
        return checked._replace(classes=tuple(classes), answers=answers.astype(np.int64))
    if not hasattr(source, "columns"):
        raise ValueError("for a file, labels should be the name of a column")
    frame = source.to_pandas() if hasattr(source, "to_pandas") else source
    last = "_" * (1 + max((len(str(name)) for name in frame.columns), default=0))  # a new name
    return from_arrays(read_labelled(frame.reset_index(drop=True).assign(**{last: "x"}))[1], labels)


def bundled(name: str) -> Examples:
    if name in ("phishing", "segment"):
        datasets = import_extra("river.datasets", "river")
        rows = list(datasets.Phishing() if name == "phishing" else datasets.ImageSegments())
        return from_arrays([list(x.values()) for x, _ in rows], [label for _, label in rows])
    from sklearn import datasets as loaders

    return from_arrays(*getattr(loaders, f"load_{name}")(return_X_y=True))
