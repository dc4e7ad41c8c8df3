import pytest


@pytest.fixture(autouse=True)
def _no_problem_is_too_small(monkeypatch):
    monkeypatch.setattr("pylinclf._patch.twins.LEAST_SIZE", 0)
