"""LinearSVR's squared loss on blocks of rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from pylinclf import LinearSVR

from ..common import wavy_plane

pytestmark = pytest.mark.external
da = pytest.importorskip("dask.array")
X, t = wavy_plane()
SETTINGS = {"loss": "squared_epsilon_insensitive", "epsilon": 0.2, "tol": 1e-13}


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("share", [0, 0.4], ids=["read in each pass", "persisted"])
def test_blocks_give_the_model_of_rows_in_memory(fit_intercept, form, share, monkeypatch):
    monkeypatch.setattr("pylinclf._dask.blocks._SHARE_TO_PERSIST", share)
    rows, targets, weights = X + 50, 30 * t + 1000, (np.arange(200) // 60).astype(float)
    blocks = da.from_array(rows, (60, 3)).map_blocks(form)
    expected = LinearSVR(**SETTINGS, fit_intercept=fit_intercept).fit(rows, targets, weights)
    model = LinearSVR(**SETTINGS, fit_intercept=fit_intercept, warm_start=True)
    model.fit(blocks, da.from_array(targets, 70), weights)
    assert_allclose(model.predict(blocks).compute(), expected.predict(rows), atol=1e-3)
    assert model.report_.objective == pytest.approx(expected.report_.objective, rel=1e-9)
    assert model.score(blocks, targets) == pytest.approx(expected.score(rows, targets))
    assert model.fit(blocks, targets, weights).n_iter_ == 0


def test_targets_inside_the_tube_give_the_midrange():
    with pytest.warns(UserWarning, match="epsilon=0.2"):
        model = LinearSVR(**SETTINGS).fit(da.from_array(X, (60, 3)), t / 100)
    assert_allclose(model.predict(X), (t.min() + t.max()) / 200)


def test_bad_targets_and_a_hard_tube_are_refused():
    blocks = da.from_array(X, (60, 3))
    with pytest.raises(ValueError, match="NaN"):
        LinearSVR(**SETTINGS).fit(blocks, da.from_array(np.append(t[1:], np.nan)))
    with pytest.raises(ValueError, match="C must be finite"):
        LinearSVR(C=np.inf).fit(blocks, t)
