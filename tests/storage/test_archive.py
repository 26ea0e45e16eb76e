import io
import json
import stat
import zipfile

import numpy as np
import pytest

from unswayed import InputError
from unswayed.storage import archive
from unswayed.storage.archive import Archive, Contents

ARRAYS = {
    "arms/total": np.array([0.5, np.nan]),
    "arms/grid": np.asfortranarray(np.arange(6).reshape(2, 3)),
    "empty": np.empty((0, 4), np.float32),
}


def renamed(contents):
    return Contents({"new": contents.header["old"]}, contents.arrays)


def doubled(contents):
    return Contents({"new": 2 * contents.header["new"]}, contents.arrays)


POLICY = Archive("policy", 3, {1: renamed, 2: doubled})


def read(source, kind=POLICY):
    with kind.opened(source) as contents:
        return contents


def version_1(compression=zipfile.ZIP_DEFLATED, **members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", compression) as file:
        file.writestr("policy.json", '{"format": "unswayed-policy", "version": 1, "old": 4}')
        for name, content in members.items():
            file.writestr(f"{name}.npy", content)
    return packed.getvalue()


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def test_a_file_is_private_and_comes_back_whole_also_through_numpy(tmp_path):
    POLICY.save(tmp_path / "saved", {"new": [1, "é"]}, ARRAYS)
    contents = read(tmp_path / "saved")
    assert contents.header == {"new": [1, "é"]}
    assert list(contents.group("arms")) == ["total", "grid"]
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(contents.arrays[name], array, strict=True)
        np.testing.assert_array_equal(np.load(tmp_path / "saved")[name], array, strict=True)
    assert stat.S_IMODE((tmp_path / "saved").stat().st_mode) == 0o600
    assert POLICY.recognises(tmp_path / "saved")
    assert not Archive("agent", 1).recognises(tmp_path / "saved")


def test_every_flipped_byte_and_every_truncation_is_detected():
    packed = POLICY.pack({"new": 1}, ARRAYS)
    for place in range(len(packed)):
        flipped = bytearray(packed)
        flipped[place] ^= 1 << place % 8
        for damaged in bytes(flipped), packed[:place]:
            with pytest.raises(InputError, match="damaged"):
                read(damaged)


def test_old_versions_pass_through_each_migration_and_newer_ones_are_refused():
    assert read(version_1(a=npy([1.0]))).header == {"new": 8}
    assert read(Archive("policy", 2).pack({"new": 3}, {})).header == {"new": 6}
    with pytest.raises(InputError, match=r"version 4.*upgrade"):
        read(Archive("policy", 4).pack({}, {}))


def test_a_version_1_agent_is_read_and_is_no_policy():
    packed, header = io.BytesIO(), {"kind": "unswayed agent", "format": 1, "old": 5}
    np.savez_compressed(packed, header=np.frombuffer(json.dumps(header).encode(), "u1"), q=[1.0])
    contents = read(packed.getvalue(), Archive("agent", 2, {1: renamed}))
    assert (contents.header, list(contents.arrays)) == ({"new": 5}, ["q"])
    with pytest.raises(InputError, match="not a saved policy"):
        read(packed.getvalue())


def test_pickles_and_false_sizes_are_refused(monkeypatch):
    vast = npy(np.zeros(1)).replace(b"(1,), }" + b" " * 12, b"(1000000000000,), }")
    for packed in (
        version_1(a=npy(np.array([print]))),
        version_1(a=vast),
        version_1(zipfile.ZIP_BZIP2),
    ):
        with pytest.raises(InputError, match="damaged"):
            read(packed)
    monkeypatch.setattr(archive, "MAX_BYTES", 10_000)
    with pytest.raises(InputError, match="limits"):
        read(version_1(a=npy(np.zeros(10_000))))


@pytest.mark.parametrize(
    "wanted",
    [
        ("arms/grid", "f", (2, 3)),
        ("arms/grid", "i", (3, 2)),
        ("arms/grid", "i", (2, 3), 0, 4),
        ("arms/total", "f", (2,)),
        ("absent", "f", (2,)),
    ],
)
def test_an_array_that_a_kernel_could_not_trust_is_damage(wanted):
    packed = POLICY.pack({}, ARRAYS)
    assert read(packed).checked("arms/grid", "i", (2, 3), 0, 5).sum() == 15
    with pytest.raises(InputError, match="damaged"), POLICY.opened(packed) as contents:
        contents.checked(*wanted)
