"""Model files go both ways between us and the programs of LIBSVM and LIBLINEAR."""

import shutil
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import clone
from sklearn.datasets import dump_svmlight_file

import pylinclf as pl
from pylinclf import _reference as ref
from pylinclf.io import read_model, write_model

from ..common import blobs, each, wavy_plane

pytestmark = [
    pytest.mark.external,
    pytest.mark.skipif(
        not (shutil.which("svm-train") and shutil.which("liblinear-train")),
        reason="needs Debian's libsvm-tools and liblinear-tools",
    ),
]

X, t = wavy_plane(120)
LABELS = {"01": [0, 1], "10": [1, 0], "signs": [-1, 1], "four": [7, 2, 9, -5], "one": [3]}
# A zero row ties in a model without an intercept, and no model has seen the last column.
NEW = np.vstack([np.zeros(4), np.random.default_rng(1).normal(0.5, 1.5, size=(400, 4))])


def labelled(labels):
    X, codes = blobs(120, len(labels), sep=1.5)
    return X, np.take(labels, codes)


@pytest.fixture
def programs(tmp_path):
    class Programs:
        model = tmp_path / "model"

        def write_rows(self, X, y, first_index):
            lines = (
                " ".join([repr(label), *(f"{k}:{x!r}" for k, x in enumerate(row, first_index))])
                for label, row in zip(np.asarray(y).tolist(), X.tolist(), strict=True)
            )
            # A precomputed kernel's row number must be an integer.
            (tmp_path / "rows").write_text("\n".join(lines).replace(".0 ", " ") + "\n")

        def train(self, library, options, X, y, first_index=1):
            self.write_rows(X, y, first_index)
            command = [f"{library}-train", "-q", *options.split(), "rows", "model"]
            subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
            return read_model(self.model)

        def predict(self, library, X, first_index=1, probabilities=False):
            self.write_rows(X, np.zeros(len(X)), first_index)
            command = [f"{library}-predict", "-b", str(int(probabilities)), "rows", "model", "out"]
            subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
            if not probabilities:
                return np.loadtxt(tmp_path / "out")
            header, *lines = (tmp_path / "out").read_text().splitlines()
            return np.loadtxt(lines)[:, 1 + np.argsort(np.array(header.split()[1:], int))]

        def check(self, library, model, rows, first_index=1):
            expected = self.predict(library, rows, first_index)
            filled = sparse.csr_array(rows)  # only sparse rows may have another width
            assert_allclose(model.predict(filled), expected, rtol=1e-9, atol=1e-9)
            if rows.shape[1] == model.n_features_in_:
                assert_allclose(model.predict(rows), expected, rtol=1e-9, atol=1e-9)
            if hasattr(model, "predict_proba"):
                # LIBSVM's coupling of more than two classes stops at an error of 0.005 / classes.
                is_coupled = library == "svm" and len(model.classes_) > 2
                expected = self.predict(library, rows, first_index, probabilities=True)
                assert_allclose(
                    model.predict_proba(filled), expected, atol=5e-3 if is_coupled else 2e-6
                )

        def check_both_ways(self, library, model, rows, first_index=1):
            """``model`` was read from the file. It also holds when we have written it again."""
            self.check(library, model, rows, first_index)
            write_model(model, self.model)
            self.check(library, model, rows, first_index)

    return Programs()


@pytest.mark.parametrize("kernel", ["-t 0", "-t 1 -d 2 -r 1", "-t 2", "-t 3 -g 0.05 -r -0.2"])
@pytest.mark.parametrize(
    ("machine", "kind"), list(enumerate([pl.SVC, pl.NuSVC, pl.OneClassSVM, pl.SVR, pl.NuSVR]))
)
def test_we_predict_as_libsvm_from_its_files(programs, machine, kind, kernel):
    data = labelled(LABELS["four"]) if machine < 2 else (X + 1, t)
    options = f"-s {machine} -n 0.7 {kernel} -b {int(machine != 2)}"
    model = programs.train("svm", options, *data)
    assert type(model) is kind
    programs.check("svm", model, NEW[:, :2])
    programs.check("svm", model, NEW[:, :3])
    programs.check_both_ways("svm", model, NEW)


@pytest.mark.parametrize("labels", LABELS.values(), ids=list(LABELS))
def test_libsvms_labels_are_sorted_and_keep_their_meaning(programs, labels):
    model = programs.train("svm", f"-b {int(len(labels) > 1)} -g 5 -c 100", *labelled(labels))
    assert_array_equal(model.classes_, sorted(labels))
    programs.check_both_ways("svm", model, NEW)
    if len(labels) == 2:
        rows = NEW[:, :3]
        assert_array_equal(model.decision_function(rows) > 0, model.predict(rows) == max(labels))
        assert_array_equal(model.to_sklearn().predict(rows), model.predict(rows))


def test_a_tied_vote_goes_to_the_first_label_in_the_file(programs):
    rows = np.random.default_rng(0).normal(size=(120, 3))
    model = programs.train("svm", "-t 1 -r 1 -c 10", rows, labelled(LABELS["four"])[1])
    assert np.any(model.predict(NEW[:, :3]) != model.to_sklearn().predict(NEW[:, :3]))
    programs.check_both_ways("svm", model, NEW[:, :3])


def test_index_zero_is_the_first_column_of_a_file_that_uses_it(programs):
    model = programs.train("svm", "", *labelled([0, 1]), first_index=0)
    programs.check_both_ways("svm", model, NEW, first_index=0)


@pytest.mark.parametrize("library", ["svm", "liblinear"])
@pytest.mark.parametrize("classes", [2, 3])
def test_zero_based_rows_whose_first_column_is_empty(programs, library, classes, tmp_path):
    def run(program, *files):
        subprocess.run([f"{library}-{program}", "-q", *files], cwd=tmp_path, check=True)

    X, y = blobs(200, classes, sep=3)
    X = np.c_[0 * y, X]
    dump_svmlight_file(X, y, str(tmp_path / "rows"))
    run("train", "rows", "model")
    for rows in X, sparse.csr_array(X):
        with pytest.raises(ValueError, match="zero_based"):
            read_model(programs.model).predict(rows)
    model = read_model(programs.model, zero_based=True)
    for _ in "their file", "ours":
        run("predict", "rows", "model", "out")
        for rows in X, sparse.csr_array(X), np.c_[X, 0 * y]:
            assert_array_equal(model.predict(rows), np.loadtxt(tmp_path / "out"))
        write_model(model, programs.model)


@pytest.mark.parametrize("options", ["-w7 0", "-w2 0", "-w2 0 -w9 0 -t 0", "-s 2 -n 1"])
@pytest.mark.parametrize("labels", [[7, 2], [2, 7], [7, 2, 9, -5]], ids=str)
def test_an_infinite_rho_gives_libsvms_labels(programs, options, labels):
    model, rows = programs.train("svm", options, *labelled(labels)), NEW[:, :3]
    assert "inf" in programs.model.read_text()
    programs.check_both_ways("svm", model, rows)
    assert np.isfinite(model.decision_function(rows)).all()
    if len(labels) == 2:
        rows = rows[:, : model.n_features_in_]  # a file without vectors shows no width
        assert_array_equal(model.to_sklearn().predict(rows), model.predict(rows))


@pytest.mark.parametrize("labels", [[7, 2], [2, 7], [7, 2, 9, -5]], ids=str)
def test_a_class_behind_an_infinite_rho_is_the_least_likely(programs, labels):
    model = programs.train("svm", "-b 1 -w7 0", *labelled(labels))
    assert_array_equal(model.classes_[model.predict_proba(NEW[:, :3]).argmin(axis=1)], 7)


def test_a_model_without_support_vectors(programs):
    model = programs.train("svm", "-s 3 -p 100", X, t)
    assert model.support_.size == 0
    programs.check_both_ways("svm", model, NEW)


def test_precomputed_kernels_go_both_ways(programs):
    X, y = labelled(LABELS["four"])
    K, new = ref.rbf(X, X, 0.5), ref.rbf(NEW[:, :3], X, 0.5)
    numbered, new_numbered = (np.column_stack([1 + np.arange(len(A)), A]) for A in (K, new))
    model = programs.train("svm", "-t 4", numbered, y, first_index=0)
    assert_array_equal(model.predict(new), programs.predict("svm", new_numbered, 0))
    model = pl.SVC(kernel="precomputed").fit(K, y, np.arange(120) % 5)
    write_model(model, programs.model)
    assert_array_equal(model.predict(new), programs.predict("svm", new_numbered, 0))


@each([pl.SVC(probability=True), pl.NuSVC(nu=0.7), pl.SVR(), pl.NuSVR(), pl.OneClassSVM()])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid"])
@pytest.mark.parametrize("labels", ["10", "four"])
@pytest.mark.filterwarnings("ignore:.*found no (margin|boundary)")
def test_libsvm_predicts_as_we_do_from_our_files(programs, estimator, kernel, labels):
    X, y = labelled(LABELS[labels])
    model = clone(estimator).set_params(kernel=kernel, gamma=0.1, coef0=0.5).fit(X + 1, y)
    write_model(model, programs.model)
    programs.check("svm", model, NEW[:, :3])


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_no_digit_is_lost_far_from_the_origin(programs, kernel):
    X, y = blobs(100)
    model = pl.SVC(kernel=kernel).fit(X + 1e7, y)
    write_model(model, programs.model)
    programs.check("svm", model, NEW[:, :3] + 1e7)


def test_a_class_without_weight_is_never_libsvms_answer(programs):
    X, y = labelled(LABELS["four"])
    model = pl.SVC(probability=True, random_state=0).fit(X, y, y != 2)
    write_model(model, programs.model)
    programs.check("svm", model, NEW[:, :3])


@pytest.mark.parametrize("bias", [-1, 10])
@pytest.mark.parametrize("labels", LABELS.values(), ids=list(LABELS))
@pytest.mark.parametrize("solver", range(8))
def test_we_classify_as_liblinear_from_its_files(programs, solver, labels, bias):
    model = programs.train("liblinear", f"-s {solver} -B {bias}", *labelled(labels))
    assert type(model) is (pl.LogisticRegression if solver in (0, 6, 7) else pl.LinearSVC)
    assert_array_equal(model.classes_, sorted(labels))
    programs.check("liblinear", model, NEW[:, :2])
    programs.check("liblinear", model, NEW[:, :3])
    programs.check_both_ways("liblinear", model, NEW)


@pytest.mark.parametrize("solver", [11, 12, 13])
def test_we_regress_as_liblinear_from_its_files(programs, solver):
    model = programs.train("liblinear", f"-s {solver} -B 10", X, t + 5)
    assert type(model) is pl.LinearSVR
    programs.check_both_ways("liblinear", model, NEW)


def test_one_vs_rest_probabilities_survive_the_export(programs):
    model, rows = programs.train("liblinear", "-s 0 -B 1", *labelled(LABELS["four"])), NEW[:, :3]
    assert_allclose(model.to_sklearn().predict_proba(rows), model.predict_proba(rows), atol=1e-12)


@each(
    [
        pl.LinearSVC(),
        pl.LinearSVC(fit_intercept=False),
        pl.Perceptron(),
        pl.RidgeClassifier(),
        pl.LinearSVR(),
    ]
)
@pytest.mark.parametrize("labels", ["01", "four"])
def test_liblinear_predicts_as_we_do_from_our_files(programs, estimator, labels):
    model = clone(estimator).fit(*labelled(LABELS[labels]))
    write_model(model, programs.model)
    programs.check("liblinear", model, NEW[:, :3])


def test_liblinear_gets_logistic_probabilities_only_where_they_are_ours(programs):
    model, rows = pl.LogisticRegression().fit(*labelled([4, 2])), NEW[:, :3]
    write_model(model, programs.model)
    programs.check("liblinear", model, rows)
    with pytest.warns(UserWarning, match="no softmax"):
        write_model(model.fit(*labelled(LABELS["four"])), programs.model)
    assert_array_equal(programs.predict("liblinear", rows), model.predict(rows))
    with pytest.raises(subprocess.CalledProcessError):
        programs.predict("liblinear", rows, probabilities=True)
