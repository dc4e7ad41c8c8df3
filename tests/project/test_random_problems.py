"""tools/random_problems.py passes sound models, and refutes damaged ones."""

import importlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import pylinclf as pl

from ..common import blobs

pytestmark = pytest.mark.external  # the tools are not in a copy of the package


@pytest.fixture
def tool(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "tools")
    return importlib.import_module("random_problems")


def claims_default_tol(model):
    """A rough fit, passed off as a precise one."""
    model.tol = type(model)().tol
    model.report_ = replace(model.report_, duality_gap=0.0, kkt_violation=0.0)


def reports(**fields):
    return lambda model: setattr(model, "report_", replace(model.report_, **fields))


def scales(name, factor):
    return lambda model: setattr(model, name, getattr(model, name) * factor)


def shifts_intercept(model):
    model.intercept_ = model.intercept_ + 0.5


def depends_on(parameter):
    def damage(model):
        if getattr(model, parameter) == 1:
            model.intercept_ = np.nextafter(model.intercept_, np.inf)

    return damage


DAMAGES = [
    (pl.SVC(tol=0.1), claims_default_tol, "KKT violation over tol"),
    (pl.SVC(tol=0.1), claims_default_tol, "primal - dual over duality_gap"),
    (pl.SVC(tol=0.1), reports(kkt_violation=0.2), "report contradicts itself"),
    (pl.SVC(max_iter=3), reports(kkt_violation=0.0), "KKT violation over the reported one"),
    (pl.SVC(), reports(objective=1.0), "objective further than duality_gap from optimum"),
    (pl.SVC(), reports(converged=False, stop_reason="stalled"), "stopped early in silence"),
    (pl.SVC(), scales("dual_coef_", 1 + 1e-9), "dual_coef_ infeasible"),
    (pl.SVC(C=2**-10), shifts_intercept, "intercept off the middle of its interval"),
    (pl.SVC(tol=1e-6), shifts_intercept, "decisions unlike LIBSVM's"),
    (pl.SVC(), scales("classes_", -1), "predict against decisions"),
    (pl.SVC(n_jobs=1), depends_on("n_jobs"), "bits differ across threads"),
    (pl.SVC(cache_size=1), depends_on("cache_size"), "bits differ across cache sizes"),
    (pl.SVR(C=0.01, tol=0.1, epsilon=1e-3), claims_default_tol, "true gap over duality_gap"),
    (pl.NuSVR(C=0.01, tol=0.5), claims_default_tol, "KKT violation over tol"),
    (pl.NuSVC(), shifts_intercept, "intercept off"),
    (pl.OneClassSVM(), scales("intercept_", 1.01), "more than nu outside"),
    (pl.LinearSVR(), scales("coef_", 1.001), "a peer gains more than duality_gap"),
    (pl.LinearSVC(loss="hinge"), shifts_intercept, "intercept off the middle of its"),
    (pl.LinearSVC(loss="hinge"), scales("coef_", 1.001), "a peer gains more than duality_gap"),
    (pl.LinearSVC(penalty="l1"), scales("coef_", 1.001), "a peer gains more than duality_gap"),
    (pl.LogisticRegression(), scales("coef_", 1.001), "weights unlike the peer's"),
    (pl.RidgeClassifier(), reports(objective=1.0), "objective is not the model's"),
    (pl.KernelLogisticRegression(), scales("dual_coef_", 1.001), "a peer gains more than"),
    (pl.KernelRidge(), scales("dual_coef_", 1.001), "a peer gains more than duality_gap"),
    (pl.Perceptron(), reports(converged=True, stop_reason="converged"), "converged with a mistake"),
    (pl.KernelPCA(2), scales("eigenvalues_", 1 + 1e-6), "eigenvalues unlike LAPACK's"),
    (
        pl.Nystroem(n_components=40, random_state=0),
        scales("normalization_", 1.001),
        "features do not give",
    ),
]


@pytest.mark.parametrize(("estimator", "damage", "kind"), DAMAGES, ids=[d[2] for d in DAMAGES])
def test_a_damaged_model_is_refuted(tool, estimator, damage, kind):
    from problems import cases, data, gram

    X, y = blobs(48, sep=1)
    sample = data.Data(X, y[:40], np.ones(40), [])
    kernel = gram.rbf(np.random.default_rng(0), X) if hasattr(estimator, "kernel") else None
    parameters = estimator.get_params() | (kernel.parameters if kernel else {})
    case = cases.Case(sample, type(estimator)(**parameters), kernel, "small", "dense")
    case.checks_bits = True
    assert tool.judge(case)[1].refutations == {}

    def damaged_fit(**changes):
        model = cases.Case.fit(case, **changes)
        damage(model)
        return model

    case.fit = damaged_fit
    assert any(found.startswith(kind) for found in tool.judge(case)[1].refutations)


def test_the_status_says_whether_a_run_was_refuted(tool, monkeypatch, capsys):
    assert tool.main(20, 31) == 0, capsys.readouterr().out
    monkeypatch.setattr(pl.SVC, "predict", lambda _, X: np.full(X.shape[0], -1))
    assert tool.main(20, 31) == 1
    assert "predict against decisions: SVC" in capsys.readouterr().out


def test_a_hinges_gap_allows_for_the_slope_that_rounding_leaves_on_a_free_weight(tool):
    case = tool.random_case(709)
    assert case.name == "LinearSVC"
    assert tool.judge(case)[1].refutations == {}
