"""to_onnx on steps whose output jumps, where the least rounding would change a whole feature."""

import numpy as np
import pytest
from sklearn import clone
from sklearn import preprocessing as steps
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomTreesEmbedding
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

import pylinclf as pl

from ..common import blobs, each
from ..peers import import_peer
from .serving import assert_serves_the_same, to_onnx

pytestmark = pytest.mark.filterwarnings("ignore")
X, y = blobs(200, sep=1)
GRID = X.round(1)  # so that many values are right on a threshold


def fitted(step, rows=GRID):
    return make_pipeline(clone(step), pl.LinearSVC()).fit(rows, y)


@pytest.mark.parametrize("examples", [1, 200])
@each(
    [
        steps.Binarizer(threshold=0.3),
        steps.KBinsDiscretizer(),
        steps.KBinsDiscretizer(encode="onehot-dense", strategy="uniform", dtype=np.float32),
        make_pipeline(steps.StandardScaler(), steps.KBinsDiscretizer(encode="ordinal")),
    ]
)
def test_values_on_a_threshold_fall_as_in_the_model(estimator, examples):
    assert_serves_the_same(fitted(estimator), GRID[:examples], GRID)


@each(
    [
        steps.Binarizer(threshold=0.5),
        steps.KBinsDiscretizer(encode="ordinal"),
        steps.OneHotEncoder(handle_unknown="ignore"),
        SimpleImputer(missing_values=0.5),
    ]
)
def test_a_jump_after_a_step_that_rounds_is_refused(estimator):
    import_peer("skl2onnx")
    with pytest.raises(ValueError, match=f"{type(estimator).__name__}.*jumps"):
        to_onnx(fitted(make_pipeline(steps.MinMaxScaler(), estimator)), GRID[:1])


@each([steps.QuantileTransformer(n_quantiles=50), RandomTreesEmbedding(2, random_state=0)])
def test_other_steps_that_jump_are_refused(estimator):
    with pytest.raises(ValueError, match=f"{type(estimator).__name__}.*jumps"):
        to_onnx(fitted(estimator), GRID[:1])


@each([steps.Binarizer(threshold=0.3), make_pipeline(steps.StandardScaler(), steps.Binarizer())])
def test_a_jump_that_the_model_places_in_float32_is_refused(estimator):
    rows = GRID.astype("f4")
    with pytest.raises(ValueError, match=r"Binarizer.*float64"):
        to_onnx(fitted(estimator, rows), rows[:1])


@pytest.mark.parametrize("norm", ["l1", "l2", "max"])
def test_a_row_of_zeros_is_normalised_as_in_the_model(norm):
    rows = np.vstack([GRID[1:], 0 * GRID[:1]])
    assert_serves_the_same(fitted(steps.Normalizer(norm), rows), rows[:1], rows)


def test_a_row_that_is_normalised_from_rounding_errors_is_refused():
    import_peer("skl2onnx")
    rows = GRID.astype("f4")
    model = fitted(make_pipeline(PCA(), steps.Normalizer()), rows)
    with pytest.raises(ValueError, match="differs from"):
        to_onnx(model, model[0][0].mean_[None])
    with pytest.raises(ValueError, match="Normalizer after a MinMaxScaler"):
        to_onnx(fitted(make_pipeline(steps.MinMaxScaler(), steps.Normalizer()), rows), rows[:1])
