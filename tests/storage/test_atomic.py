import stat

import pytest

from unswayed.storage.atomic import replacing


def write(path, text):
    with replacing(path) as draft:
        draft.write_text(text)


def test_a_failure_leaves_the_old_file_and_no_draft(tmp_path):
    write(tmp_path / "state", "old")
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "state") as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"state": "old"}


def test_a_private_file_stays_private_and_a_link_stays_a_link(tmp_path):
    (tmp_path / "state").touch(0o600)
    (tmp_path / "link").symlink_to("state")
    write(tmp_path / "link", "new")
    assert (tmp_path / "state").read_text() == "new"
    assert stat.S_IMODE((tmp_path / "state").stat().st_mode) == 0o600


def test_an_error_names_the_users_path(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"nowhere/state'$"):
        write(tmp_path / "nowhere" / "state", "new")


@pytest.mark.parametrize("mode", [0o600, 0o666, 0o640, 0o400])
def test_a_file_keeps_its_mode_under_a_writer_that_recreates_it(tmp_path, mode):
    (tmp_path / "log").touch()
    (tmp_path / "log").chmod(mode)
    with replacing(tmp_path / "log", private=True) as draft:
        draft.unlink()
        draft.write_text("new")
        assert stat.S_IMODE(draft.parent.stat().st_mode) == 0o700
    assert stat.S_IMODE((tmp_path / "log").stat().st_mode) == mode


def test_a_new_file_follows_the_umask_unless_it_is_private(tmp_path):
    (tmp_path / "ordinary").touch()
    write(tmp_path / "page", "new")
    with replacing(tmp_path / "secret", private=True) as draft:
        draft.write_text("new")
    assert (tmp_path / "page").stat().st_mode == (tmp_path / "ordinary").stat().st_mode
    assert stat.S_IMODE((tmp_path / "secret").stat().st_mode) == 0o600
