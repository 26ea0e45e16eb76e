import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["MPLBACKEND"] = "Agg"
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """Other people's data, which lies beside the repository and not in it."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data in ../shared/data is absent")
    return folder


@pytest.fixture(scope="session")
def postgres():
    """A running server. Give each policy a name of its own."""
    pytest.importorskip("psycopg")
    from benchmarks.scratch_postgres import ScratchPostgres, programs

    if not programs():
        pytest.skip("PostgreSQL is not installed; .ci/run installs it")
    with ScratchPostgres("fsync=off") as server:
        yield server
