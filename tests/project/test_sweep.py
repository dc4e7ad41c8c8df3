"""The random sweep outlives its jobs."""

import os
from dataclasses import replace
from functools import partial

import pytest


def test_a_job_that_crashes_is_reported_and_the_sweep_goes_on(monkeypatch, capsys):
    sweep = pytest.importorskip("benchmarks.sweep")
    job = sweep.Job("tiny", None, "Perceptron", repeat_seconds=0)
    sound = replace(job, data=partial(sweep.synthetic.noisy_plane, 80, 3))
    only_ours = replace(sound, params={"max_time": 9})
    jobs = [replace(job, data=partial(os._exit, 7)), only_ours, sound]
    monkeypatch.setattr(sweep, "draw", jobs.__getitem__)
    assert sweep.main(0, 2, []) == 1
    printed = capsys.readouterr().out
    assert "pylinclf CRASHED with exit code 7" in printed
    assert "sklearn CRASHED" in printed
    assert "2 of 3 fits converged, and 2 jobs crashed" in printed
