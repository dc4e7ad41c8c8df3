"""What pyproject.toml asks for. `make oldest` builds and tests on the lower bounds themselves."""

import shutil

import numpy.random._sfc64
import pytest
from packaging.requirements import Requirement

from ..common import run_python
from ..peers import SETTINGS, import_peer

REQUIRED = [*SETTINGS["build-system"]["requires"], *SETTINGS["project"]["dependencies"]]


@pytest.mark.parametrize(
    ("name", "version"),
    [
        ("scikit-build-core", "0.10.7"),  # rejects an SPDX expression as `license`
        ("threadpoolctl", "3.2.0"),  # ignores `check_symbols`
        ("scipy", "1.11.0"),  # was withdrawn
    ],
)
def test_releases_that_do_not_work_are_excluded(name, version):
    (requirement,) = (each for each in map(Requirement, REQUIRED) if each.name == name)
    assert version not in requirement.specifier


@pytest.mark.external
def test_threadpoolctl_takes_no_other_module_named_core_for_ours(tmp_path):
    """SciPy has one, from 1.15."""
    namesake = shutil.copy(numpy.random._sfc64.__file__, tmp_path / "_core.so")
    code = f"""
        import ctypes, os, threadpoolctl, pylinclf
        ctypes.CDLL({str(namesake)!r})
        for library in threadpoolctl.threadpool_info():
            if library["user_api"] == "pylinclf":
                print(os.path.samefile(library["filepath"], pylinclf._core.__file__))
    """
    assert run_python(code).split() == ["True"]


@pytest.mark.parametrize("error", ["ImportError", "AttributeError"])
def test_a_broken_peer_skips_with_its_reason(error, tmp_path, monkeypatch):
    (tmp_path / "outdated_peer.py").write_text(f"raise {error}('no such class')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(pytest.skip.Exception, match=f"outdated_peer .* {error}: no such class"):
        import_peer("outdated_peer")
