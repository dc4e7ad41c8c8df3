"""The standings as Markdown tables."""

from .race import PREDICT_ROWS, Score
from .standings import SpeedUp, mean_speed_up

ABSENT = "-"
NO_SCORE = Score("", "")


def markdown(standings_by_group, machine):
    sections = []
    for group, standings in standings_by_group.items():
        for title, row in _TABLES[group].items():
            sections += [f"### {title}", _table([row(standing) for standing in standings])]
    sections += ["### Machine", "\n".join(f"- {key}: {value}" for key, value in machine.items())]
    return "\n\n".join(sections)


def fit_time(score):
    if score is None:
        return None
    if score.outcome == "failed":
        return "failed"
    if score.outcome == "inexact":
        return f"inexact after {_duration(score.seconds)}"
    if not score.seconds:
        return "cut off in warm-up"
    return _duration(score.seconds) if score.solved else f"> {_duration(score.seconds)}"


def _svc_fit_row(standing):
    ours = standing.ours or NO_SCORE
    return {
        "workload": standing.workload.name,
        "scikit-learn": fit_time(standing.fastest_peer("scikit-learn")),
        "intelex": fit_time(standing.fastest_peer("intelex")),
        "pylinclf": fit_time(standing.ours),
        "speed-up": standing.speed_up,
        "objective error": _scientific(standing.our_error),
        "KKT violation": _scientific(ours.kkt_violation),
        **_memory(standing),
    }


def _svc_predict_row(standing):
    ours, peer = standing.ours or NO_SCORE, standing.fastest_predictor() or NO_SCORE
    libsvm = next((s for s in standing.peers("scikit-learn") if s.row_seconds), NO_SCORE)
    return {
        "workload": standing.workload.name,
        "fastest peer": peer.library,
        "its time": _duration(peer.predict_seconds),
        "pylinclf": _duration(ours.predict_seconds),
        "speed-up": _speed_up(peer.predict_seconds, ours.predict_seconds),
        "its accuracy": _percent(peer.predict_accuracy),
        "our accuracy": _percent(ours.predict_accuracy),
        "one row: scikit-learn": _duration(libsvm.row_seconds),
        "one row: pylinclf": _duration(ours.row_seconds),
        "one row: speed-up": _speed_up(libsvm.row_seconds, ours.row_seconds),
    }


def _linear_row(standing):
    ours = standing.ours or NO_SCORE
    was_fitted = ours.default_error is not None
    return {
        **_against_fastest_peer(standing),
        "its tol": _scientific((standing.fastest_peer() or NO_SCORE).tol, digits=0),
        "our tol": _scientific(ours.tol, digits=0),
        "error at default tol": _scientific(ours.default_error),
        "warned": ("yes" if ours.warnings else "no") if was_fitted else None,
        **_memory(standing),
    }


def _gram_row(standing):
    error = _scientific(standing.our_error)
    return {**_against_fastest_peer(standing), "error": error, **_memory(standing)}


def _against_fastest_peer(standing):
    peer = standing.fastest_peer()
    return {
        "workload": standing.workload.name,
        "fastest peer": peer and peer.name,
        "its time": fit_time(peer),
        "pylinclf": fit_time(standing.ours),
        "speed-up": standing.speed_up,
    }


def _memory(standing):
    peak_mb = (standing.ours or NO_SCORE).peak_mb
    if peak_mb is None:
        return {"input": None, "peak above input": None}
    return {"input": f"{standing.input_mb:.0f} MB", "peak above input": f"{peak_mb:.0f} MB"}


_PREDICT = f"predict on the first {PREDICT_ROWS:,} training rows, and on one"
_TABLES = {
    "kernel": {"Kernel SVM: fit": _svc_fit_row, f"Kernel SVM: {_PREDICT}": _svc_predict_row},
    "family": {"The other support vector machines: fit": _svc_fit_row},
    "linear": {"Linear models: time to come within 1e-6 of the optimum": _linear_row},
    "classes": {"Many classes: time to come within 1e-6 of the optimum": _linear_row},
    "gram": {"Gram matrices and kernel methods": _gram_row},
    "shapes": {"Other shapes: fit": _svc_fit_row, f"Other shapes: {_PREDICT}": _svc_predict_row},
}


def _table(rows):
    columns = [column for column in rows[0] if any(row[column] for row in rows)]
    lines = [columns, [":--" if c in ("workload", "fastest peer") else "--:" for c in columns]]
    lines += [[str(row[column] or ABSENT) for column in columns] for row in rows]
    lines += _mean_line("geometric mean", rows, columns)
    # heart takes a millisecond, so it measures overhead and not the solver.
    large = [row for row in rows if row["workload"] != "heart"]
    if len(large) < len(rows):
        lines += _mean_line("geometric mean without heart", large, columns)
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _mean_line(label, rows, columns):
    """A column with a gap gets no mean, since leaving out a failure would flatter us."""
    means = {
        column: f"**{mean_speed_up([row[column] for row in rows])}**"
        for column in columns
        if len(rows) > 1 and all(isinstance(row[column], SpeedUp) for row in rows)
    }
    return [[f"**{label}**", *(means.get(column, "") for column in columns[1:])]] if means else []


def _speed_up(their_seconds, our_seconds):
    return SpeedUp(their_seconds / our_seconds) if their_seconds and our_seconds else None


def _duration(seconds):
    if seconds is None:
        return None
    return f"{seconds:.3g} s" if seconds >= 0.1 else f"{1000 * seconds:.3g} ms"


def _scientific(value, digits=1):
    return None if value is None else f"{value:.{digits}e}"


def _percent(value):
    return None if value is None else f"{value:.2%}"
