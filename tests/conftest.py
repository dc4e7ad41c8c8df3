import pytest

import pylinclf

pylinclf.unpatch_sklearn()  # as under `python -m pylinclf -m pytest`


@pytest.fixture(autouse=True)
def _stock_scikit_learn():
    """scikit-learn is an oracle here, so no test may leave it patched for the next."""
    yield
    pylinclf.unpatch_sklearn()
