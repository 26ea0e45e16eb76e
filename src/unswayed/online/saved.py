"""A policy as plain data: a zip of one JSON header and NumPy arrays. See docs/formats.md."""

import io
import json
import zipfile
import zlib
from pathlib import Path
from typing import Annotated, Any, BinaryIO, Literal, Self

import numpy as np
import pydantic
from numpy.typing import NDArray
from pydantic_core import to_jsonable_python

import unswayed
from unswayed.bandits.learners.base import Learner, Statistics, arrays_of
from unswayed.core.errors import InputError
from unswayed.core.validation import check_memory
from unswayed.online import book
from unswayed.online.engine import Engine
from unswayed.online.settings import MAX_PENDING, Arm, Settings, check_arms

VERSION = 1

Arrays = dict[str, NDArray[Any]]
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, ValueError, TypeError)
_HEADER = "policy.json"


class Recipe(pydantic.BaseModel, frozen=True):
    """A learner as a name and plain settings."""

    name: str
    settings: dict[str, Any]

    @classmethod
    def of(cls, learner: Learner) -> Self:
        plain = to_jsonable_python(learner.settings(), inf_nan_mode="strings", fallback=_plain)
        return cls(name=learner.name, settings=json.loads(json.dumps(plain), parse_constant=str))

    def build(self) -> Learner:
        return Learner.named(self.name)(**self.settings)


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else repr(value)


def check_saveable(learner: Learner) -> None:
    """Refuse now a learner that could not be built again from its file."""
    recipe = Recipe.of(learner)
    try:
        twin = recipe.build()
    except InputError as error:
        raise InputError(f"{learner.name} could not be loaded again: {error}") from None
    if twin.is_built_in() != learner.is_built_in():
        raise InputError(f"rename your {learner.name}: it would load as the built-in learner")


class Header(pydantic.BaseModel):
    format: Literal["unswayed-policy"]
    version: int
    release: str
    learner: Recipe
    settings: Settings
    arms: list[Arm]
    lineage: Annotated[str, pydantic.Field(pattern="^[0-9a-f]{8}$")]
    stream: Annotated[int, pydantic.Field(ge=0, lt=2**64)]
    remembered: Annotated[int, pydantic.Field(ge=book.FIRST_CAPACITY, le=2 * MAX_PENDING)]
    counts: dict[str, Annotated[int, pydantic.Field(ge=0, lt=2**62)]]


def _arm_columns(engine: Engine) -> Arrays:
    shelf = engine.player.shelf
    return {
        "closed": engine.book.closed,
        "earned": engine.book.earned,
        "missed": shelf.missed,
        "missed_share": shelf.missed_share,
    }


def dump(engine: Engine) -> bytes:
    """All of `engine`'s state."""
    pages, player, capacity = engine.book, engine.player, len(engine.book.status)
    slots = book.recent(pages, capacity) % capacity
    status = pages.status[slots]
    pending = slots[(status == book.WAITING) | (status == book.HELD)]
    statistics = player.statistics()
    groups = {
        "arms": _arm_columns(engine),
        "recent": {"status": status},
        "pending": {name: column[pending] for name, column in pages.choices._asdict().items()}
        | {"reward": np.where(pages.status[pending] == book.HELD, pages.held[pending], np.nan)},
        "per_arm": statistics.per_arm,
        "shared": statistics.shared,
        # Caches rebuilt from the statistics can differ in their last bits.
        "kernel": arrays_of(player.state) if engine.learner.implements("statistics") else {},
    }
    header = Header(
        format="unswayed-policy",
        version=VERSION,
        release=unswayed.__version__,
        learner=Recipe.of(engine.learner),
        settings=engine.settings,
        arms=engine.arms,
        lineage=engine.lineage,
        stream=int(player.counters[0]),
        remembered=capacity,
        counts={name: int(count[0]) for name, count in engine.tally._asdict().items()},
    )
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open(_HEADER, "w") as member:
            member.write(header.model_dump_json(indent=1).encode())
        for group, arrays in groups.items():
            for name, array in arrays.items():
                with archive.open(f"{group}/{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)
    return packed.getvalue()


def load[Kind: Engine](
    file: BinaryIO, name: str, kind: type[Kind], learner: Learner | None = None
) -> Kind:
    """The engine that `dump` wrote, with the same draws to come and ids of its own."""
    try:
        header, groups = _unpack(file, name)
        learner = learner or header.learner.build()
        engine = kind(learner, check_arms(header.arms), header.settings)
        engine.lineage = header.lineage
        engine.player.counters[0] = header.stream
        for count, array in engine.tally._asdict().items():
            array[0] = header.counts[count]
        for column, array in _arm_columns(engine).items():
            array[:] = groups["arms"][column].reshape(array.shape)
        _restore_learner(engine, header, groups)
        engine.bind(engine.arms, engine.player, _restored_book(engine, header, groups))
    except InputError:
        raise
    except (*_DAMAGE, NotImplementedError, RuntimeError, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(
            f"{name} is not a saved policy, or is truncated or damaged ({reason})"
        ) from None
    engine.diverge(draws=False)
    return engine


def check_version(name: str, version: int, newest: int) -> None:
    if version > newest:
        raise InputError(
            f"{name} has format version {version}, and this release reads up to {newest}: "
            "it was written by a newer unswayed, so upgrade"
        )


def _unpack(file: BinaryIO, name: str) -> tuple[Header, dict[str, Arrays]]:
    groups: dict[str, Arrays] = {"per_arm": {}, "shared": {}, "kernel": {}}
    with zipfile.ZipFile(file) as archive:
        size = sum(member.file_size for member in archive.infolist())
        check_memory(2 * size, f"loading {name}", "use a larger machine")
        fields = json.loads(archive.read(_HEADER))
        check_version(name, fields["version"], VERSION)
        for path in archive.namelist():
            if path != _HEADER:
                group, _, column = path.removesuffix(".npy").partition("/")
                array = np.load(io.BytesIO(archive.read(path)), allow_pickle=False)
                groups.setdefault(group, {})[column] = array
    return Header(**fields), groups


def _restore_learner(engine: Engine, header: Header, groups: dict[str, Arrays]) -> None:
    arrays, image = arrays_of(engine.player.state), groups["kernel"]
    same_release = header.release == unswayed.__version__
    if same_release and image and _layout(image) == _layout(arrays):
        for path, array in arrays.items():
            array[...] = image[path]
    else:
        engine.player.restore(Statistics(groups["per_arm"], groups["shared"]))


def _layout(arrays: Arrays) -> dict[str, object]:
    return {path: (array.dtype, array.shape) for path, array in arrays.items()}


def _restored_book(engine: Engine, header: Header, groups: dict[str, Arrays]) -> book.Book:
    capacity, pending = header.remembered, groups["pending"]
    pages = book.resized(engine.book, capacity)
    numbers, status = book.recent(pages, capacity), groups["recent"]["status"]
    is_open = (status == book.WAITING) | (status == book.HELD)
    # The kernels trust these, and would index out of bounds or loop for ever.
    if (
        capacity.bit_count() != 1
        or not np.array_equal(numbers[is_open], pending["number"])
        or is_open.sum() != engine.tally.pending[0]
        or numbers[is_open].min(initial=engine.tally.decisions[0] + 1) != engine.tally.oldest[0]
        or not np.isin(pending["arm"], range(book.RETIRED, len(engine.arms))).all()
    ):
        raise ValueError("its pending decisions do not add up")
    pages.status[numbers % capacity] = status
    slots = pending["number"] % capacity
    for name, column in pages.choices._asdict().items():
        column[slots] = pending[name]
    pages.held[slots] = pending["reward"]
    return pages


def is_saved_policy(path: Path) -> bool:
    try:
        if not path.is_file():  # opening a pipe would drain it
            return False
        with zipfile.ZipFile(path) as archive:
            return _HEADER in archive.namelist()
    except OSError, zipfile.BadZipFile:
        return False
