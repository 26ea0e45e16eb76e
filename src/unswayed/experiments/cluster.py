"""Play units on a Dask cluster, whose workers share no files with this machine."""

import logging
import pickle
import platform
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from unswayed.core.batches import Progress
from unswayed.core.errors import InputError, import_extra
from unswayed.experiments.fingerprints import engine_fingerprint, users_modules, versions
from unswayed.experiments.units import Rows, Unit
from unswayed.experiments.workers import Outcomes, as_they_end, attempt

_LEAST_WINDOW = 256  # workers may still be queueing for their nodes


@contextmanager
def connected(scheduler: Any) -> Iterator[Any]:
    """A `distributed.Client` as it is, or one for an address that is closed afterwards."""
    if not isinstance(scheduler, str):
        yield scheduler
        return
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
    # Dask would log tracebacks about a lost scheduler; `on_cluster` says so in one line.
    handlers, mute = logging.getLogger("distributed").handlers, logging.Filter("nothing")
    for handler in handlers:
        handler.addFilter(mute)
    try:
        with client:
            yield client
    finally:
        for handler in handlers:
            handler.removeFilter(mute)


def cluster_threads(client: Any) -> int:
    return max(1, sum(client.nthreads().values()))


def on_cluster(units: list[Unit], client: Any, progress: Progress) -> Outcomes:
    expected = {problem: _identity(problem) for problem in {u.simulation.problem for u in units}}
    _check_workers(client, expected)
    if not client.nthreads():
        logging.getLogger(__name__).warning("The Dask scheduler has no workers yet; waiting.")
    executor = client.get_executor(pure=False)
    environments: dict[int, Any] = {}

    def submit(unit: Unit) -> Any:
        simulation = unit.simulation
        # A table travels once. As a task and not as scattered data, it survives a lost worker.
        if id(simulation.environment) not in environments:
            packed = _pack(simulation.environment, simulation.environment)
            environments[id(simulation.environment)] = client.submit(bytes, packed, pure=False)
        rest = unit._replace(simulation=simulation._replace(environment=None))  # type: ignore[arg-type]
        return executor.submit(
            _attempt_packed,
            simulation.problem,
            expected[simulation.problem],
            environments[id(simulation.environment)],
            _pack(rest, simulation.learner, simulation.attacker),
        )

    try:
        window = max(_LEAST_WINDOW, 4 * cluster_threads(client))
        for unit, outcome in as_they_end(units, submit, window):
            progress(unit.steps)
            yield unit, outcome
    except Exception as error:
        if not isinstance(error, CancelledError) and client.status == "running":
            raise
        raise InputError(
            "the Dask scheduler was lost or cancelled the work; "
            "the finished units are kept, so run again to continue"
        ) from None
    finally:
        executor.shutdown(wait=False)


def _pack(value: object, *components: object) -> bytes:
    """Pickle `value` together with the code of the user's own components."""
    import cloudpickle

    known = cloudpickle.list_registry_pickle_by_value()
    modules = {module for component in components for module in users_modules(type(component))}
    added = [module for module in modules if module.__name__ not in known]
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(value))
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)


def _identity(problem: str) -> dict[str, str]:
    python = {"Python": _minor(platform.python_version())}
    return python | versions() | {"unswayed source": engine_fingerprint(problem)}


def _minor(version: str) -> str:
    """Users' components travel as bytecode, which crashes any other minor version of Python."""
    return ".".join(version.split(".")[:2])


def _mismatch(problem: str, expected: dict[str, str]) -> str | None:
    found = _identity(problem)
    for name, version in expected.items():
        if found.get(name) != version:
            return _different(name, found.get(name), version)
    return None


def _different(name: str, theirs: str | None, ours: str) -> str:
    return (
        f"a worker has {name} {theirs} and this machine has {ours}; "
        "install the same versions everywhere"
    )


def _check_workers(client: Any, expected: dict[str, dict[str, str]]) -> None:
    # First through the standard library, since another Python may not even import this package.
    ours = _minor(platform.python_version())
    for version in client.run(platform.python_version, on_error="ignore").values():
        if _minor(version) != ours:
            raise InputError(_different("Python", _minor(version), ours))
    for problem, identity in expected.items():
        for worker, answer in client.run(_mismatch, problem, identity, on_error="return").items():
            if isinstance(answer, ImportError | AttributeError):
                raise InputError(f"install this release of unswayed on {worker}: {answer}")
            if isinstance(answer, str):
                raise InputError(answer)


def _attempt_packed(
    problem: str, expected: dict[str, str], environment: bytes, packed: bytes
) -> Rows | str:
    # Again here, for a worker that joined after the start.
    if mismatch := _mismatch(problem, expected):
        return mismatch
    simulation, runs = pickle.loads(packed)
    return attempt(Unit(simulation._replace(environment=pickle.loads(environment)), runs))
