import pylinclf


def pytest_runtest_setup():
    """scikit-learn is an oracle here, even under `python -m pylinclf` or after a test of that."""
    pylinclf.unpatch_sklearn()
