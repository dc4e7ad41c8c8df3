"""A write replaces the file whole or not at all, and changes nothing else about it."""

import os
import stat
import sys

import pytest

import pylinclf as pl
from pylinclf.io import write_model

from ..common import blobs, run_python

on_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX files")


@pytest.fixture
def model():
    return pl.SVC().fit(*blobs(10))


@pytest.fixture
def old(tmp_path):
    (path := tmp_path / "model").write_text("old")
    return path


@on_posix
@pytest.mark.external
def test_a_full_disk_leaves_the_old_file_and_no_other(old):
    run_python(f"""
import resource, pytest, pylinclf as pl
from tests.common import blobs
models = pl.SVC().fit(*blobs(50)), pl.LinearSVC().fit(*blobs(50))
resource.setrlimit(resource.RLIMIT_FSIZE, (60, 60))
for model in models:
    for path in {str(old)!r}, {str(old)!r} + ".new":
        with pytest.raises(OSError, match="too large.*model"):
            pl.io.write_model(model, path)
""")
    assert old.read_text() == "old"
    assert list(old.parent.iterdir()) == [old]


def test_ctrl_c_leaves_the_old_file_and_no_other(model, old, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_model(model, old)
    assert old.read_text() == "old"
    assert list(old.parent.iterdir()) == [old]


@on_posix
def test_links_permissions_and_owners_stay(model, old, tmp_path):
    usual = old.stat().st_mode
    old.chmod(0o604)
    os.utime(old, (0, 0))
    if os.geteuid() == 0:
        os.chown(old, 12, 34)
    before = old.stat()
    for target in "model", "absent":
        (link := tmp_path / f"to {target}").symlink_to(target)
        write_model(model, link)
        assert link.is_symlink()
        assert (tmp_path / target).read_text().startswith("svm_type")
    after = old.stat()
    assert (after.st_mode, after.st_uid, after.st_gid) == (
        before.st_mode,
        before.st_uid,
        before.st_gid,
    )
    assert after.st_mtime > 0
    assert (tmp_path / "absent").stat().st_mode == usual
    assert len(list(tmp_path.iterdir())) == 4


@on_posix
def test_a_pipe_is_written_to_and_not_replaced(model, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_model(model, pipe)
        assert reader.read().startswith(b"svm_type")
    assert stat.S_ISFIFO(pipe.stat().st_mode)


def test_an_error_names_the_path_that_was_given(model, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent.+model'$"):
        write_model(model, tmp_path / "absent" / "model")
