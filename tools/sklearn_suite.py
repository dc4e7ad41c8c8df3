"""A pytest plugin that judges a run of scikit-learn's own tests under `python -m pylinclf`.

Some of them must fail, for the reasons in docs/patching.md. So the run fails only if too few pass,
or if too few of their fits are ours.
"""

from collections import Counter

import pytest

from pylinclf._patch import log

MODULES = [
    "svm.tests.test_svm",
    "svm.tests.test_sparse",
    "svm.tests.test_bounds",
    "linear_model.tests.test_base",
    "linear_model.tests.test_common",
    "linear_model.tests.test_logistic",
    "linear_model.tests.test_ridge",
    "linear_model.tests.test_coordinate_descent",
    "linear_model.tests.test_sparse_coordinate_descent",
    "tests.test_kernel_ridge",
    "decomposition.tests.test_kernel_pca",
]
LEAST_PASSED, LEAST_OURS = 0.97, 0.80


def pytest_configure(config):
    if config.args_source is not pytest.Config.ArgsSource.ARGS:
        config.args = [f"sklearn.{module}" for module in MODULES]


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_sessionfinish(session, exitstatus):
    yield  # pytest's own summary
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    passed, *others = (len(reporter.stats.get(key, ())) for key in ("passed", "failed", "error"))
    fits = Counter()
    for call, number in log.counts.items():
        fits[call.reason] += number * (call.job == "fit")
    tests, total, ours = passed + sum(others), fits.total(), fits.pop(None, 0)
    reporter.section("fits left to scikit-learn")
    for reason, number in (+fits).most_common():
        reporter.line(f"{number:6,}  {reason}")
    rate, share = passed / max(tests, 1), ours / max(total, 1)
    reporter.section("pylinclf")
    reporter.line(f"{passed:,} of {tests:,} tests pass: {rate:.1%}, and {LEAST_PASSED:.0%} must")
    reporter.line(f"{ours:,} of {total:,} fits are ours: {share:.1%}, and {LEAST_OURS:.0%} must be")
    if exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        is_good = rate >= LEAST_PASSED and share > LEAST_OURS
        session.exitstatus = pytest.ExitCode.OK if is_good else pytest.ExitCode.TESTS_FAILED
