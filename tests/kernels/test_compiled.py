import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import clone

import pylinclf
from pylinclf import SVC, kernels

from ..common import blobs

pytestmark = pytest.mark.external
EXAMPLE = Path(__file__).parents[2] / "docs/examples/cauchy_kernel.pyx"


@pytest.fixture(scope="module", autouse=True)
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cython")
    shutil.copy(EXAMPLE, folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(pylinclf.__file__).parents[1]))
        command = [sys.executable, "-m", "Cython.Build.Cythonize", "-i", EXAMPLE.name]
        subprocess.run(command, cwd=folder, check=True)
        patch.syspath_prepend(folder)
        yield


def cauchy(X, Z):
    return 1 / (1 + cdist(X, Z, "sqeuclidean") / 4)


def test_a_compiled_kernel_composes_trains_and_pickles():
    X, y = blobs(700)
    kernel = kernels.Compiled("cauchy_kernel", "cauchy", params=[2])
    assert_allclose((kernel + 1)(sparse.csr_array(X)), cauchy(X, X) + 1)
    model = pickle.loads(pickle.dumps(clone(SVC(kernel=kernel, tol=1e-8)).fit(X, y)))
    expected = SVC(kernel=cauchy, tol=1e-8).fit(X, y).decision_function(X)
    assert_allclose(model.decision_function(X), expected, atol=1e-6)


@pytest.mark.parametrize(("name", "cause"), [("cauchy", "status 1"), ("gauss", "no C function")])
def test_failures_are_reported(name, cause):
    with pytest.raises(ValueError, match=cause):
        kernels.Compiled("cauchy_kernel", name)(blobs(5)[0])
