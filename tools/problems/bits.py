"""Changes that are promised to leave every bit of a model as it is."""

import numpy as np

from .cases import MACHINES
from .convex import is_linear

NEXT_STORAGE = {"dense": "CSR", "CSR": "column-major", "column-major": "dense"}


def promised_changes(case):
    changes = {"threads": {"n_jobs": 2 + len(case.data.y) % 2}}
    if case.name in (*MACHINES, "SVCCV"):
        changes["cache sizes"] = {"cache_size": 200 if case.estimator.cache_size < 1 else 0.2}
    if not is_linear(case):  # the promise is the Gram engine's
        changes["storage"] = {"storage": NEXT_STORAGE[case.storage]}
    return changes


def results(case, model, storage=None):
    names = ("dual_coef_", "intercept_", "n_iter_", "report_")
    found = {name: getattr(model, name) for name in names if hasattr(model, name)}
    if case.name == "SVCCV":
        found["scores"] = np.nan_to_num(model.cv_results_["mean_test_score"], nan=-1)
    return found | {"outputs": case.outputs(model, storage)}


def check_bits(case, model, verdict):
    expected, changes = results(case, model), promised_changes(case)

    def differences(change):
        found = results(case, case.fit(**change), change.get("storage"))
        return [name for name in expected if not np.array_equal(found[name], expected[name])]

    verdict.notes |= {f"bits compared across {name}" for name in changes}
    # One more fit makes all the changes. Only a difference is worth a fit for each.
    together = {key: value for change in changes.values() for key, value in change.items()}
    if different := differences(together):
        alone = {name: change for name, change in changes.items() if differences(change)}
        for name, change in (alone or {"several changes": together}).items():
            verdict.require(f"bits differ across {name}", False, f"{change} changes {different}")
