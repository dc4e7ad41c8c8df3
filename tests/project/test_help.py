"""``help()`` is enough: every public name describes its parameters, and has a working example."""

import ast
import doctest
import importlib.util
import inspect
import re
import subprocess
import sys

import numpy as np
import pytest

import pylinclf

OPTIONAL = {"plot": "matplotlib", "pandas": "pandas"}  # a word in an example, and what it needs


def public_objects(module):
    yield module.__name__, module
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.ismodule(value):
            yield from public_objects(value)
        elif callable(value):
            yield f"{module.__name__}.{name}", value


def public_methods(kind):
    """Those that we wrote. The others have scikit-learn's own docstrings."""
    for name, method in inspect.getmembers(kind, inspect.isroutine):
        is_public = name == "__call__" or not name.startswith("_")
        if is_public and (getattr(method, "__module__", None) or "").startswith("pylinclf"):
            yield name, method


EVERYTHING = dict(public_objects(pylinclf))
PUBLIC = {name: value for name, value in EVERYTHING.items() if callable(value)}
CLASSES = {name: value for name, value in PUBLIC.items() if inspect.isclass(value)}
ESTIMATORS = {name: kind for name, kind in CLASSES.items() if hasattr(kind, "fit")}
METHODS = {
    f"{owner}.{name}": method
    for owner, kind in CLASSES.items()
    for name, method in public_methods(kind)
}
CALLABLES = PUBLIC | METHODS


def entries(value, title):
    """The heading and the description of each name in one section of a docstring."""
    text = inspect.cleandoc(value.__doc__ or "")
    section = re.search(rf"^{title}\n-+\n(.*?)(?=\n\n\w+\n-+\n|\Z)", text, re.M | re.S)
    found = re.findall(r"^(\S.*?) : (.+)((?:\n    .+)*)", section[1] if section else "", re.M)
    return {
        name.lstrip("*"): (heading, description.strip())
        for names, heading, description in found
        for name in names.split(", ")
    }


def parameter_faults(value):
    parameters = dict(inspect.signature(value).parameters)
    parameters.pop("self", None)
    # A report is made by the library, so its fields are described as attributes.
    stated = entries(
        value, "Attributes" if hasattr(value, "__dataclass_fields__") else "Parameters"
    )
    faults = [f"{name} is no parameter" for name in stated.keys() - parameters.keys()]
    for name, parameter in parameters.items():
        heading, description = stated.get(name, ("", ""))
        default = heading.partition(", default=")[2]
        if not description:
            faults.append(f"{name} is not described")
        elif default == repr(parameter.default):
            continue
        elif (ast.literal_eval(default) if default else parameter.empty) != parameter.default:
            faults.append(f"{name} has another default")
    return faults


@pytest.mark.parametrize("name", CALLABLES)
def test_parameters_are_described_in_place(name):
    value = CALLABLES[name]
    assert value.__doc__
    assert parameter_faults(value) == []
    assert not re.search(r"^\s*\{.*\}$|Common parameters|\bAs in `", value.__doc__, re.M)


def test_faults_in_a_docstring_are_found():
    def function(bare, absent, wrong=1, right="a"):
        """Summary.

        Parameters
        ----------
        bare : int
        wrong : int, default=2
            Words.
        right : str, default="a"
            Words.
        stale : int
            Words.
        """

    faulty = [fault.split()[0] for fault in parameter_faults(function)]
    assert faulty == ["stale", "bare", "absent", "wrong"]


@pytest.mark.parametrize("name", ESTIMATORS)
def test_fitted_attributes_are_described(name):
    model = ESTIMATORS[name]()
    X = np.random.default_rng(0).normal(size=(100, 2))
    # These options add attributes, or methods that are looked up on the instance.
    options = {"fit_inverse_transform": True, "probability": True, "Cs": 1, "gammas": 1}
    model.set_params(**{key: options[key] for key in options.keys() & model.get_params().keys()})
    model.fit(X, (X[:, 0] > 0).astype(int))
    names = [*vars(model), *dir(type(model))]
    fitted = {key for key in names if key.endswith("_") and not key.startswith("_")}
    described = {key for key, (_, words) in entries(type(model), "Attributes").items() if words}
    assert described == fitted | {"feature_names_in_"}
    for key, _ in public_methods(type(model)):
        assert parameter_faults(getattr(model, key)) == []


@pytest.mark.parametrize("name", PUBLIC)
def test_there_is_an_example(name):
    assert re.search(r"^\s*Examples\n\s*-+\n(.*\n)*?\s*>>> ", PUBLIC[name].__doc__, re.M)


EXAMPLES = {
    name: value.__doc__
    for name, value in (EVERYTHING | METHODS).items()
    if ">>>" in (value.__doc__ or "")
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_prints_what_it_shows(name):
    # The namespace is empty, so an example must import all that it uses.
    test = doctest.DocTestParser().get_doctest(EXAMPLES[name], {}, name, None, 0)
    source = "".join(example.source for example in test.examples)
    for word, package in OPTIONAL.items():
        if word in source and importlib.util.find_spec(package) is None:
            pytest.skip(f"needs {package}")
    if "plot" in source:
        importlib.import_module("matplotlib").use("agg")
    try:
        assert doctest.DocTestRunner(verbose=False).run(test).failed == 0
    finally:
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            pyplot.close("all")


@pytest.mark.external
def test_the_package_imports_without_docstrings():
    # Only our own modules are optimised: compiling the dependencies again would take long.
    code = """
import importlib.machinery as machinery
usual = machinery.SourceFileLoader.get_code
def get_code(loader, name):
    if name.partition(".")[0] != "pylinclf":
        return usual(loader, name)
    return compile(loader.get_source(name), loader.path, "exec", optimize=2)
machinery.SourceFileLoader.get_code = get_code
import pylinclf
raise SystemExit(pylinclf.SVC.__doc__ is not None)
"""
    subprocess.run([sys.executable, "-c", code], check=True, timeout=300)
