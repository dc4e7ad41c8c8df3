"""Turning the patch on and off, its log, its failures, and joblib's workers."""

import inspect
import os
import pickle
import warnings

import joblib
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn import clone
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.model_selection import cross_validate
from sklearn.svm import SVC

import pylinclf as pl
from pylinclf._patch import log, switch, twins
from pylinclf._patch.substitute import locate

from ..common import blobs, run_python
from .support import patched, reasons

pytestmark = pytest.mark.skipif(not twins.is_release_tested(), reason="this release is not patched")
X, y = blobs(90, classes=3)


def functions():
    from pylinclf._patch.table import SCANNED, SUBSTITUTES

    places = [*SCANNED, *(each.place for each in SUBSTITUTES), "joblib:Parallel.__call__"]
    return [vars(owner)[name] for owner, name in map(locate, places)]


def is_patched():
    return "pylinclf" in Lasso.fit.__code__.co_filename


def test_patching_twice_is_undone_at_once():
    before = functions()
    pl.patch_sklearn()
    once = functions()
    pl.patch_sklearn()
    assert functions() == once
    for ours, theirs in zip(once, before, strict=True):
        assert ours is not theirs
        assert (ours.__name__, ours.__doc__) == (theirs.__name__, theirs.__doc__)
    assert list(inspect.signature(Lasso.fit).parameters)[1:4] == ["X", "y", "sample_weight"]
    kept = Lasso().fit
    pl.unpatch_sklearn()
    assert functions() == before
    kept(X, y)
    assert not log.counts


class Subclass(SVC):
    def fit(self, X, y):
        return super().fit(X[:, :2], y)


def test_earlier_objects_and_subclasses_are_patched():
    models = [Subclass(), LogisticRegression()]
    with patched() as calls:
        saved = pickle.dumps([model.fit(X, y) for model in models])
    assert list(map(str, calls)) == ["Subclass.fit: pylinclf", "LogisticRegression.fit: pylinclf"]
    assert b"pylinclf" not in saved


def test_a_tiny_problem_is_left_alone(monkeypatch):
    monkeypatch.setattr(twins, "LEAST_SIZE", 1)
    with patched() as calls:
        SVC().fit(X.tolist(), y).predict(X[:1]), SVC().fit(*blobs(200))
    assert [bool(call.reason) for call in calls] == [True, True, False]


def test_metadata_is_routed():
    weights = 1.0 + y
    with patched() as calls, sklearn.config_context(enable_metadata_routing=True):
        model = Lasso(0.01).set_fit_request(sample_weight=True)
        model.set_score_request(sample_weight=False)
        folds = {"cv": [(y >= 0, y >= 0)], "return_estimator": True}
        found = cross_validate(model, X, y, params={"sample_weight": weights}, **folds)
    assert reasons(calls) == {None}
    assert_array_equal(found["estimator"][0].coef_, pl.Lasso(0.01).fit(X, y, weights).coef_)


def test_the_log_gives_each_reason_and_a_count(capsys):
    pl.patch_sklearn(verbose=True)
    Ridge().fit(X, y), Ridge().fit(X, y), SVC(kernel="sigmoid").fit(X, y)
    pl.unpatch_sklearn()
    left = "SVC.fit: scikit-learn, because the kernel may be indefinite"
    lines = [" ".join(line.split()[1:]) for line in capsys.readouterr().err.splitlines()]
    assert lines[:3] == ["Ridge.fit: pylinclf", "Ridge.fit: pylinclf", left]
    assert lines[3:] == ["pylinclf did 2 of 3 calls", "2 Ridge.fit: pylinclf", f"1 {left}"]
    with patched():
        Ridge().fit(X, y)
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("version", ["1.5.2", "1.99.0", "2.0.dev0"])
def test_an_untested_release_gets_one_message_and_no_patch(version, monkeypatch):
    monkeypatch.setattr(sklearn, "__version__", version)
    monkeypatch.setattr(switch, "_has_warned", False)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        pl.patch_sklearn(), pl.patch_sklearn()
    assert [version in str(each.message) for each in caught] == [True]
    assert not is_patched()


def fail_with(error, monkeypatch):
    def fail(other, *_):
        other.coef_ = other.stray_ = None
        raise error

    monkeypatch.setattr("pylinclf._patch.elastic_net.fill_regression", fail)


def test_a_fault_of_ours_is_told_and_costs_no_result(monkeypatch):
    fail_with(KeyError("lost"), monkeypatch)
    with patched(), pytest.warns(RuntimeWarning, match="pylinclf failed in Lasso.fit.*lost"):
        model = Lasso(0.1).fit(X, y)
    assert pickle.dumps(model) == pickle.dumps(clone(model).fit(X, y))


def test_an_interrupt_leaves_the_model_as_it_was(monkeypatch):
    fail_with(KeyboardInterrupt(), monkeypatch)
    saved = pickle.dumps(model := Lasso(0.1).fit(X[:, :2], y))
    with patched(), pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert pickle.dumps(model) == saved


def test_an_export_is_the_same_under_the_patch():
    model = pl.SVC().fit(X, y)
    with patched() as calls:
        saved = pickle.dumps(pl.to_sklearn(model))
    assert not calls
    assert saved == pickle.dumps(pl.to_sklearn(model))


def test_our_classes_are_under_scikit_learns_module_names():
    assert pl.kernel_ridge.KernelRidge is pl.KernelRidge
    assert pl.kernel_approximation.Nystroem is pl.Nystroem
    assert pl.decomposition.KernelPCA is pl.KernelPCA


def test_threads_are_shared_out_among_tasks(monkeypatch):
    monkeypatch.setattr(twins, "thread_count", lambda _: 8)

    def in_threads(count, function, *arguments):
        tasks = [joblib.delayed(function)(*arguments)] * count
        return joblib.Parallel(count, backend="threading")(tasks)

    with patched():
        assert in_threads(3, twins.threads) == [2] * 3
        assert in_threads(2, in_threads, 2, twins.threads) == [[2, 2]] * 2
        assert twins.threads() == 8


def state():
    return os.getpid(), is_patched(), twins.threads()


@pytest.mark.external
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("backend", ["loky", "multiprocessing", "threading"])
def test_workers_follow_the_patch_though_they_are_older(backend):
    with joblib.Parallel(2, backend=backend) as parallel:

        def states():
            return parallel(joblib.delayed(state)() for _ in range(6))

        assert not any(each[1] for each in states())
        with patched() as calls:
            assert {each[1:] for each in states()} == {(True, max(twins.threads() // 2, 1))}
            models = parallel(joblib.delayed(Lasso(0.1).fit)(X, y) for _ in range(5))
        assert calls == {log.Call("Lasso", "fit"): 5}
        assert_array_equal(models[0].coef_, pl.Lasso(0.1).fit(X, y).coef_)
        assert not any(each[1] for each in states())


@pytest.mark.external
def test_results_may_come_as_a_generator_and_errors_come_home():
    with patched():
        parallel = joblib.Parallel(2, return_as="generator")
        assert list(parallel(joblib.delayed(abs)(-k) for k in range(4))) == [0, 1, 2, 3]
        with pytest.raises(ValueError, match="inconsistent numbers"):
            joblib.Parallel(2)([joblib.delayed(Lasso().fit)(X, y[1:])] * 2)


@pytest.mark.external
def test_importing_patches_nothing():
    code = """
        import joblib, pylinclf, sklearn.linear_model
        for function in sklearn.linear_model.Lasso.fit, joblib.Parallel.__call__:
            print("pylinclf/" in function.__code__.co_filename.rpartition("site-packages")[2])
    """
    assert run_python(code).split() == ["False", "False"]
