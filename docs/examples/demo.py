"""Train an SVM on handwritten digits, beside scikit-learn's."""

import time

import sklearn.svm
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import pylinclf

X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)

for name, model in ("scikit-learn", sklearn.svm.SVC(C=10)), ("pylinclf", pylinclf.SVC(C=10)):
    seconds = []
    for _ in range(5):
        start = time.perf_counter()
        model.fit(X, y)
        seconds.append(time.perf_counter() - start)
    print(f"{name:13} accuracy {model.score(X_test, y_test):.4f}   fit {1e3 * min(seconds):.1f} ms")

print(model.report_)
print(pylinclf.build_info())
