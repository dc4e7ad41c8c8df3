import inspect
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn import metrics as reference
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from pylinclf import metrics

from ..frames import polars

RATIOS = ["precision_score", "recall_score", "f1_score"]
RANKINGS = ["roc_curve", "roc_auc_score", "precision_recall_curve", "average_precision_score"]
SHARED = ["confusion_matrix", "accuracy_score", *RATIOS, *RANKINGS]
SCORED = [*RANKINGS, "roc_auc_interval", "best_threshold"]
LABEL_SETS = [[0, 1, 2, 3], [-1, 1, 5, 9], [1.0, 2.0, 3.0, 4.0], ["ant", "bee", "cat", "dog"]]

seeded = settings(max_examples=40, derandomize=True, deadline=None, database=None)
generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)
quiet = pytest.mark.filterwarnings("ignore::UserWarning")


def pick(rng, options):
    return options[rng.integers(len(options))]


def draw_labels(rng, n_classes):
    """Every class occurs in the first rows, to which draw_weights gives weight."""
    classes = np.array(pick(rng, LABEL_SETS)[:n_classes])
    return classes, np.append(classes, rng.choice(classes, rng.integers(0, 30)))


def draw_weights(rng, n):
    counts = np.maximum(rng.integers(0, 4, n), np.arange(n) < 4)
    return pick(rng, [None, counts, counts / 4, rng.uniform(0.1, 5, n)])


def draw_scores(rng, shape):
    normal = rng.normal(size=shape)
    tied = rng.integers(-2, 3, shape)
    return pick(rng, [normal, normal.astype(np.float32), tied, tied / 2, np.zeros(shape)])


def draw_probabilities(rng, shape):
    counts = rng.integers(1, 5, shape)
    return counts / counts.sum(axis=1, keepdims=True)


def assert_same(ours, theirs):
    if not isinstance(theirs, tuple):
        ours, theirs = (ours,), (theirs,)
    for our_part, their_part in zip(ours, theirs, strict=True):
        assert np.shape(our_part) == np.shape(their_part)
        assert_allclose(our_part, their_part, rtol=1e-12, atol=1e-14)


def assert_matches_sklearn(name, *args, **kwargs):
    # scikit-learn 1.10 computes in the scores' precision. Widening them changes no value.
    wide = [x.astype(float) if getattr(x, "dtype", None) == np.float32 else x for x in args]
    assert_same(getattr(metrics, name)(*args, **kwargs), getattr(reference, name)(*wide, **kwargs))


@pytest.mark.parametrize("name", SHARED)
def test_takes_sklearns_arguments_with_its_defaults(name):
    ours = inspect.signature(getattr(metrics, name)).parameters
    for key, theirs in inspect.signature(getattr(reference, name)).parameters.items():
        # scikit-learn 1.6 is renaming probas_pred to y_score, and so gives both a default.
        assert key == "probas_pred" or ours[key].kind == theirs.kind
        if key not in ("probas_pred", "y_score"):
            assert ours[key].default == (None if key == "pos_label" else theirs.default)


@quiet
@seeded
@given(generators)
def test_confusion_matrix_and_accuracy_match_sklearn(rng):
    classes, y = draw_labels(rng, rng.integers(1, 5))
    predicted, weights = rng.choice(classes, len(y)), draw_weights(rng, len(y))
    labels = pick(rng, [None, rng.permutation(classes)[:2], classes[::-1]])
    for normalize in (None, "true", "pred", "all"):
        options = {"labels": labels, "sample_weight": weights, "normalize": normalize}
        ours = metrics.confusion_matrix(y, predicted, **options)
        theirs = reference.confusion_matrix(y, predicted, **options)
        assert_same(ours, theirs)
        assert ours.dtype == theirs.dtype
    for normalize in (True, False):
        options = {"sample_weight": weights, "normalize": normalize}
        assert_matches_sklearn("accuracy_score", y, predicted, **options)


@quiet
@pytest.mark.parametrize("average", ["binary", "micro", "macro", "weighted", None])
@seeded
@given(generators)
def test_ratios_match_sklearn(average, rng):
    classes, y = draw_labels(rng, 2 if average == "binary" else rng.integers(2, 5))
    predicted = rng.choice(classes[: rng.integers(1, 5)], len(y))
    options = {
        "average": average,
        "sample_weight": draw_weights(rng, len(y)),
        "zero_division": pick(rng, ["warn", 0, 1, np.nan]),
    }
    if average == "binary":
        options["pos_label"] = pick(rng, classes.tolist())
    else:
        absent = "elk" if classes.dtype.kind == "U" else 77
        options["labels"] = pick(rng, [None, classes[::-1], [absent, classes[0]], [absent]])
    for name in RATIOS:
        assert_matches_sklearn(name, y, predicted, **options)


@quiet
@pytest.mark.parametrize("average", ["micro", "macro", "weighted", "samples", None])
@seeded
@given(generators)
def test_multilabel_ratios_match_sklearn(average, rng):
    container = pick(rng, [np.asarray, sparse.csr_array, sparse.csc_matrix, pd.DataFrame])
    y, predicted = map(container, (rng.random((2, 9, 3)) < rng.random()).astype(int))
    weights = draw_weights(rng, 9)
    options = {
        "average": average,
        "labels": pick(rng, [None, [2, 0]]),
        "zero_division": pick(rng, ["warn", 0, 1, np.nan]),
    }
    assert_matches_sklearn(pick(rng, RATIOS), y, predicted, sample_weight=weights, **options)
    assert_matches_sklearn("accuracy_score", y, predicted, sample_weight=weights)


@pytest.mark.parametrize("name", ["roc_curve", "precision_recall_curve"])
@pytest.mark.parametrize("drop_intermediate", [False, True])
@seeded
@given(generators)
def test_curves_match_sklearn(name, drop_intermediate, rng):
    classes, y = draw_labels(rng, rng.integers(2, 4))
    assert_matches_sklearn(
        name,
        y,
        draw_scores(rng, len(y)),
        pos_label=pick(rng, classes.tolist()),
        sample_weight=draw_weights(rng, len(y)),
        drop_intermediate=drop_intermediate,
    )


@seeded
@given(generators)
def test_binary_areas_match_sklearn(rng):
    classes, y = draw_labels(rng, 2)
    scores, weights = draw_scores(rng, len(y)), draw_weights(rng, len(y))
    for max_fpr in (None, 1, 0.5, rng.uniform(0.01, 1)):
        assert_matches_sklearn("roc_auc_score", y, scores, sample_weight=weights, max_fpr=max_fpr)
    for label in classes.tolist():
        options = {"sample_weight": weights, "pos_label": label}
        assert_matches_sklearn("average_precision_score", y, scores, **options)


@pytest.mark.parametrize("average", ["micro", "macro", "weighted", None])
@seeded
@given(generators)
def test_multiclass_areas_match_sklearn(average, rng):
    classes, y = draw_labels(rng, rng.integers(3, 5))
    scores = draw_probabilities(rng, (len(y), len(classes)))
    options = {"average": average, "sample_weight": draw_weights(rng, len(y))}
    assert_matches_sklearn("roc_auc_score", y, scores, multi_class="ovr", **options)
    assert_matches_sklearn("average_precision_score", y, scores, **options)
    if average in ("macro", "weighted"):
        assert_matches_sklearn("roc_auc_score", y, scores, multi_class="ovo", average=average)


@pytest.mark.parametrize("average", ["micro", "macro", "weighted", "samples", None])
@settings(seeded, max_examples=10)
@given(generators)
def test_multilabel_areas_match_sklearn(average, rng):
    mixed_rows = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [0, 1, 1]])
    y = np.vstack([mixed_rows, rng.choice(mixed_rows, 4)])
    scores = draw_scores(rng, y.shape)
    options = {"average": average, "sample_weight": draw_weights(rng, len(y))}
    assert_matches_sklearn("roc_auc_score", y, scores, max_fpr=pick(rng, [None, 0.4]), **options)
    assert_matches_sklearn("average_precision_score", y, scores, **options)


@quiet
@pytest.mark.parametrize("multi_class", ["ovr", "ovo"])
@pytest.mark.parametrize("average", ["macro", "weighted"])
def test_labels_name_the_score_columns(multi_class, average):
    y = np.tile(["a", "b", "d"], 8)
    scores = draw_probabilities(np.random.default_rng(0), (24, 4))
    options = {"multi_class": multi_class, "average": average}
    expected = reference.roc_auc_score(y, scores, labels=list("abcd"), **options)
    assert_same(metrics.roc_auc_score(y, scores, labels=list("abcd"), **options), expected)
    assert_same(metrics.roc_auc_score(y, scores[:, ::-1], labels=list("dcba"), **options), expected)


@seeded
@given(generators)
def test_integer_weights_equal_repeated_rows(rng):
    y = np.arange(24) % 3
    scores = draw_probabilities(rng, (24, 3))
    counts = np.maximum(rng.integers(0, 4, 24), np.arange(24) < 6)
    cases = [(partial(getattr(metrics, name), pos_label=1), scores[:, 1]) for name in SCORED]
    cases += [(partial(metrics.roc_auc_score, multi_class="ovo", average="weighted"), scores)]
    for metric, values in cases:
        repeated = metric(y.repeat(counts), values.repeat(counts, axis=0))
        assert_same(metric(y, values, sample_weight=counts), repeated)


Y = np.array([0, 0, 1, 0, 1, 1, 1, 0])
SCORES = np.array([0.1, 0.4, 0.35, 0.8, 0.8, 0.9, 0.6, 0.2])
PREDICTED = np.array([0, 1, 0, 1, 1, 1, 1, 0])


def second_argument(name):
    return SCORES if name in SCORED else PREDICTED


@pytest.mark.parametrize("name", [*RATIOS, *SCORED])
@pytest.mark.parametrize("classes", [(1, 2), (-1, 1), ("fraud", "ok"), (False, True), (-1, 0)])
def test_the_positive_class_is_never_a_guess(name, classes):
    metric, classes = getattr(metrics, name), np.array(classes)
    ours, plain, flipped = (
        (SCORES,) * 3 if name in SCORED else (classes[PREDICTED], PREDICTED, 1 - PREDICTED)
    )
    if classes[1] == 1 or name.startswith("roc_auc"):
        assert_same(metric(classes[Y], ours), metric(Y, plain))
    else:
        with pytest.raises(ValueError, match="pass pos_label"):
            metric(classes[Y], ours)
    assert_same(metric(classes[Y], ours, pos_label=classes[0]), metric(1 - Y, flipped))


@pytest.mark.parametrize("name", RATIOS)
@pytest.mark.parametrize("label", ["fraud", 2])
def test_a_lone_label_needs_pos_label_too(name, label):
    with pytest.raises(ValueError, match="pass pos_label"):
        getattr(metrics, name)([label] * 3, [label] * 3)


@pytest.mark.parametrize("name", ["roc_auc_score", "average_precision_score", "best_threshold"])
@pytest.mark.parametrize(("y", "weights"), [(0 * Y, None), (0 * Y - 1, None), (Y, 1 - Y)])
def test_no_positives_is_nan_with_a_warning_at_the_callers_line(name, y, weights):
    with pytest.warns(UndefinedMetricWarning, match="no positive") as caught:
        assert np.isnan(getattr(metrics, name)(y, SCORES, sample_weight=weights))
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("curve", [metrics.roc_curve, metrics.precision_recall_curve])
def test_no_positives_leaves_recall_nan(curve):
    with pytest.warns(UndefinedMetricWarning, match="no positive"):
        other_rate, recall, _ = curve(0 * Y, SCORES)
    assert np.isnan(recall).all()
    assert np.isfinite(other_rate).all()


def test_no_negatives_undefines_only_the_roc():
    with pytest.warns(UndefinedMetricWarning, match="no negative"):
        assert np.isnan(metrics.roc_auc_score([1, 1], [0.2, 0.3]))
    assert metrics.average_precision_score([1, 1], [0.2, 0.3]) == 1


@pytest.mark.parametrize("name", RATIOS)
def test_zero_division_warns_by_default(name):
    with pytest.warns(UndefinedMetricWarning, match="zero_division"):
        assert getattr(metrics, name)([0, 0], [0, 0]) == 0


@pytest.mark.parametrize("name", metrics.__all__)
@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        ([1] * 7 + [-1], "negative"),
        ([1] * 7 + [np.nan], "missing"),
        ([1] * 7 + [np.inf], "infinite"),
        ([0] * 8, "zero"),
        ([1] * 3, "shape"),
    ],
)
def test_bad_weights_are_refused(name, weights, cause):
    with pytest.raises(ValueError, match=f"sample_weight.*{cause}"):
        getattr(metrics, name)(Y, second_argument(name), sample_weight=weights)


def words(codes):
    return [("no", "yes")[code] for code in codes]


LABEL_FORMS = {
    "list": lambda codes: codes.tolist(),
    "column": lambda codes: codes[:, None],
    "objects": lambda codes: codes.astype(object),
    "words": words,
    "pandas-text": lambda codes: pd.Series(words(codes), index=range(8, 0, -1)),
    "pandas-category": lambda codes: pd.Series(pd.Categorical(words(codes), ["yes", "no", "?"])),
    "pandas-Int64": lambda codes: pd.Series(codes, dtype="Int64"),
    "pandas-boolean": lambda codes: pd.Series(codes == 1, dtype="boolean"),
    "pandas-frame": lambda codes: pd.DataFrame({"y": words(codes)}),
    "polars-text": lambda codes: polars.Series(words(codes)),
    "polars-category": lambda codes: polars.Series(words(codes), dtype=polars.Categorical),
    "polars-frame": lambda codes: polars.DataFrame({"y": codes == 1}),
}


@pytest.mark.parametrize("form", LABEL_FORMS.values(), ids=LABEL_FORMS)
def test_labels_may_come_in_any_container(form):
    for name in metrics.__all__:
        metric = getattr(metrics, name)
        second = pd.Series(SCORES, dtype="Float64") if name in SCORED else form(PREDICTED)
        takes_one = "pos_label" in inspect.signature(metric).parameters
        options = {"pos_label": np.unique(form(Y))[1]} if takes_one else {}
        result = metric(form(Y), second, sample_weight=polars.Series([1] * 8), **options)
        assert_same(result, metric(Y, second_argument(name)))


@pytest.mark.parametrize(
    "y",
    [
        [0, 1, None],
        [0, 1, np.nan],
        ["a", "b", np.nan],
        pd.Series(["a", "b", None]),
        pd.Series(["a", "b", None], dtype="category"),
        pd.Series([True, False, pd.NA], dtype="boolean"),
        pd.Series([0, 1, pd.NA], dtype="Int64"),
        *(map(polars.Series, (["a", "b", None], [0, 1, None])) if polars else ()),
    ],
)
def test_missing_labels_are_refused(y):
    for name in metrics.__all__:
        with pytest.raises(ValueError, match="y_true holds missing"):
            getattr(metrics, name)(y, [0, 1, 1])


THIRDS = np.full((3, 3), 1 / 3)


@pytest.mark.parametrize(
    ("name", "args", "options", "cause"),
    [
        ("accuracy_score", ([], []), {}, "empty"),
        ("accuracy_score", (Y, SCORES), {}, "y_pred holds continuous"),
        ("accuracy_score", (Y, Y[1:]), {}, "shape"),
        ("accuracy_score", (Y, words(Y)), {}, "text and the other numbers"),
        ("accuracy_score", ([1, "a"], [1, "a"]), {}, "int and str"),
        ("accuracy_score", ([[0], [0, 1]], [0, 1]), {}, "different lengths"),
        ("accuracy_score", (np.eye(3), THIRDS), {}, "matrix of 0 and 1"),
        ("confusion_matrix", (np.eye(3), np.eye(3)), {}, "multilabel"),
        ("confusion_matrix", (Y, Y), {"labels": [5]}, "None of the labels"),
        ("confusion_matrix", (Y, Y), {"labels": [0, 0]}, "duplicates"),
        ("confusion_matrix", (Y, Y), {"normalize": "rows"}, "normalize"),
        ("f1_score", ([0, 1, 2], [0, 1, 2]), {}, "3 classes"),
        ("f1_score", (Y, Y), {"pos_label": "1"}, "pos_label"),
        ("f1_score", (Y, Y), {"average": "samples"}, "average"),
        ("f1_score", (Y, Y), {"zero_division": 2}, "zero_division"),
        ("f1_score", (np.eye(2), np.eye(2)), {"average": None, "labels": [2]}, "columns"),
        ("roc_curve", ([0, 1, 2], [1, 2, 3]), {}, "pos_label"),
        ("roc_curve", ([0, 1], [0.5, np.nan]), {}, "y_score holds missing"),
        ("roc_curve", ([0, 1], ["a", "b"]), {}, "y_score must hold numbers"),
        ("roc_auc_score", ([0, 1], np.eye(2)), {}, r"\[:, 1\]"),
        ("roc_auc_score", (Y, SCORES), {"max_fpr": 0}, "max_fpr"),
        ("roc_auc_score", ([0, 1, 2], THIRDS), {}, "multi_class"),
        ("roc_auc_score", ([0, 1, 2], [1, 2, 3]), {}, "one column per class"),
        ("roc_auc_score", ([0, 1, 2], 2 * THIRDS), {"multi_class": "ovr"}, "probabilities"),
        ("roc_auc_score", ([0, 1, 2], THIRDS), {"labels": [0, 1, 3]}, "does not list"),
        ("average_precision_score", ([0, 1, 2], THIRDS), {"pos_label": 2}, "pos_label"),
        ("roc_auc_interval", (Y, SCORES), {"confidence": 95}, "confidence"),
        ("roc_auc_interval", (Y, SCORES), {"sample_weight": SCORES}, "whole numbers"),
        ("best_threshold", (Y, SCORES), {"min_recall": 90}, "min_recall"),
        ("best_threshold", (Y, SCORES), {"min_recall": 1, "min_precision": 1}, "highest is 0.66"),
        ("best_threshold", (Y, SCORES), {"false_positive_cost": 1}, "both"),
        ("best_threshold", (Y, Y), {"false_positive_cost": -1, "false_negative_cost": 1}, "Costs"),
    ],
)
def test_errors_name_their_cause(name, args, options, cause):
    with pytest.raises(ValueError, match=cause):
        getattr(metrics, name)(*args, **options)


def test_large_integer_scores_keep_their_order():
    assert metrics.roc_auc_score([0, 1], [2**60, 2**60 + 1]) == 1


def test_works_as_a_scorer_with_text_labels():
    X, y = np.random.default_rng(0).normal(size=(40, 2)), np.tile(words(Y), 5)
    scorer = reference.make_scorer(metrics.roc_auc_score, response_method="decision_function")
    validate = partial(cross_val_score, LogisticRegression(), X, y, cv=2)
    assert_same(validate(scoring=scorer), validate(scoring="roc_auc"))


@pytest.mark.parametrize("confidence", [0.8, 0.99])
@pytest.mark.parametrize("spread", [0.5, 3])
def test_interval_nears_delongs_pairwise_definition_on_many_rows(confidence, spread):
    y = np.arange(5000) % 4 == 0
    scores = np.round(np.random.default_rng(0).normal(y, np.where(y, spread, 1)))
    wins = (1 + np.sign(scores[y, None] - scores[~y])) / 2
    variance = sum(np.var(wins.mean(axis), ddof=1) / wins.shape[1 - axis] for axis in (0, 1))
    half_width = stats.norm.ppf((1 + confidence) / 2) * np.sqrt(variance)
    ends = np.array(metrics.roc_auc_interval(y, scores, confidence=confidence))
    assert_allclose((ends - wins.mean()) / half_width, [-1, 1], atol=0.05)


@pytest.mark.parametrize("positives", [10, 20])
@pytest.mark.parametrize(("auc", "spread"), [(0.95, 1), (0.99, 1), (0.01, 1), (0.6, 2), (0.95, 2)])
def test_interval_covers_with_few_positives(positives, auc, spread):
    y, shift = np.arange(200 + positives) >= 200, stats.norm.ppf(auc) * np.hypot(1, spread)
    samples = np.random.default_rng(0).normal(shift * y, np.where(y, spread, 1), (1500, len(y)))
    low, high = np.transpose([metrics.roc_auc_interval(y, scores) for scores in samples])
    assert np.all((low >= 0) & (low < high) & (high <= 1))
    assert 0.92 <= np.mean((low < auc) & (auc < high)) <= 0.99


@pytest.mark.parametrize("scores", [Y, -Y, 0 * Y])
@pytest.mark.parametrize("weight", [1, 10**9])
def test_interval_has_a_width_when_the_scores_show_no_variance(scores, weight):
    low, high = metrics.roc_auc_interval(Y, scores, sample_weight=np.full(len(Y), weight))
    assert low <= metrics.roc_auc_score(Y, scores) <= high
    assert low < high


def test_interval_covers_the_true_auc_as_often_as_it_says():
    y, true_auc = np.arange(200) % 2, stats.norm.cdf(1 / np.sqrt(2))
    samples = np.random.default_rng(0).normal(size=(1000, 200)) + y
    low, high = np.transpose([metrics.roc_auc_interval(y, scores) for scores in samples])
    assert np.mean((low < true_auc) & (true_auc < high)) == pytest.approx(0.95, abs=0.02)


def test_interval_needs_two_of_each_class():
    with pytest.warns(UndefinedMetricWarning, match="fewer than two"):
        assert_array_equal(metrics.roc_auc_interval([0, 0, 1], [1, 2, 3]), [np.nan, np.nan])


@seeded
@given(generators)
def test_best_threshold_matches_an_exhaustive_search(rng):
    y = np.append([0, 1], rng.integers(0, 2, 25))
    scores, weights = draw_scores(rng, len(y)), rng.integers(1, 4, len(y))
    best = partial(metrics.best_threshold, y, scores, sample_weight=weights)
    thresholds = np.unique(scores)
    flagged = scores >= thresholds[:, None]
    tp, fp, fn = flagged @ (weights * y), flagged @ (weights * (1 - y)), ~flagged @ (weights * y)
    precision, recall, f1 = tp / (tp + fp), tp / (tp + fn), 2 * tp / (2 * tp + fp + fn)
    min_precision, min_recall = pick(rng, list(zip(precision, recall, strict=True)))
    precise, complete = precision >= min_precision, recall >= min_recall

    assert best() == max(zip(f1, thresholds, strict=True))[1]
    assert (
        best(min_precision=min_precision) == max(zip(precise, recall, thresholds, strict=True))[2]
    )
    assert (
        best(min_recall=min_recall) == -max(zip(complete, precision, -thresholds, strict=True))[2]
    )
    both = max(zip(precise & complete, f1, thresholds, strict=True))[2]
    assert best(min_precision=min_precision, min_recall=min_recall) == both
    savings = [(-2 * weights @ y, np.inf), *zip(-3 * fp - 2 * fn, thresholds, strict=True)]
    assert best(false_positive_cost=3, false_negative_cost=2) == max(savings)[1]
