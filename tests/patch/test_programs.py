"""Other people's programs, run unchanged."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import pylinclf as pl
from pylinclf._patch import log, twins

from ..peers import import_peer
from .support import patched, reasons

pytestmark = [
    pytest.mark.external,
    pytest.mark.skipif(not twins.is_release_tested(), reason="this release is not patched"),
]
PROGRAM = """
    import atexit, multiprocessing, pickle, sys
    from sklearn.linear_model import Ridge

    class Own(Ridge):
        pass

    def name_of(model):
        return type(model).__name__

    if __name__ == "__main__":
        print(sys.argv, sys.path[0], __file__, __spec__ and __spec__.name)
        print([name for name in globals() if name[0] != "_"])
        model = Own().fit([[0], [1]], [0, 1])
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            print(pool.apply(name_of, [model]))
        atexit.register(lambda: print(name_of(pickle.loads(pickle.dumps(model)))))
        sys.exit(3)
"""


def python(*arguments, cwd):
    paths = [str(Path(pl.__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    command = [sys.executable, *arguments]
    return subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=300
    )


@pytest.mark.parametrize("start", [["folder/program.py"], ["-m", "folder.program"]], ids=" ".join)
def test_a_program_starts_as_under_python_itself(start, tmp_path):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/program.py").write_text(textwrap.dedent(PROGRAM))
    plain = python(*start, "-v", "two words", cwd=tmp_path)
    ours = python("-m", "pylinclf", "-v", *start, "-v", "two words", cwd=tmp_path)
    assert (ours.returncode, ours.stdout) == (plain.returncode, plain.stdout), ours.stderr
    assert (ours.returncode, ours.stdout.split()[-2:]) == (3, ["Own", "Own"])
    assert "pylinclf did 1 of 1 calls" in ours.stderr


def test_a_folder_is_a_program_and_its_error_is_its_exit(tmp_path):
    (tmp_path / "__main__.py").write_text("import sys; print(sys.path[0]); 1 / 0")
    result = python("-m", "pylinclf", str(tmp_path), cwd=tmp_path.parent)
    assert (result.returncode, result.stdout.strip()) == (1, str(tmp_path))
    assert "ZeroDivisionError" in result.stderr


@pytest.mark.parametrize("arguments", [[], ["-v"], ["-m"], ["-x"], ["missing.py"]])
def test_a_wrong_command_gets_the_usage(arguments, capsys):
    from pylinclf._patch.command import main

    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    assert "usage: python -m pylinclf" in capsys.readouterr().err


def test_a_notebook_loads_and_unloads_it(tmp_path):
    import_peer("IPython")
    code = """
        from IPython import InteractiveShell
        from sklearn.linear_model import Lasso
        shell, stock = InteractiveShell.instance(ipython_dir="."), Lasso.fit
        for magic in "load_ext", "unload_ext":
            shell.run_line_magic(magic, "pylinclf")
            print(Lasso.fit is stock)
    """
    assert python("-c", textwrap.dedent(code), cwd=tmp_path).stdout.split() == ["False", "True"]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "peer"), [("decoder", "nilearn"), ("resampling", "imblearn"), ("text", "joblib")]
)
def test_a_program_keeps_its_scores(name, peer):
    import_peer(peer)
    program = import_peer("benchmarks.programs").PROGRAMS[name](scale=0.1)
    with patched() as calls:
        scores = program()
    assert reasons(calls) == {None}
    assert not log.counts
    assert_allclose(scores, program(), atol=0.01)
