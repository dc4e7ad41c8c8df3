# Each target sets up what it needs, in .venv and build/.
PYTHON ?= python3
VENV := .venv
BUILD := build/editable
BIN := $(abspath $(VENV))/bin
SOURCES := CMakeLists.txt pyproject.toml $(shell find cmake csrc -type f)
# Python compiles the modules that are used, and keeps them. pip would compile ten times as many.
INSTALL := $(BIN)/python -m pip install -q --no-compile
unexport PYTHONDONTWRITEBYTECODE
CXX_FILES := $(shell find benchmarks csrc docs tests tools -name '*.[ch]pp')

.PHONY: demo quick test test-sklearn lint docs bench format clean
demo: $(VENV)/built
	$(BIN)/python docs/examples/demo.py

# The contracts, the routes, and each family against its peers, in under a minute.
QUICK := test_core.py estimator/test_routes.py estimator/test_contracts.py estimator/test_saving.py \
  estimator/test_certificate.py linear/test_linear.py svm/test_svc.py svm/test_family.py \
  kernels/test_kernels.py kernel_methods/test_kernel_methods.py search/test_families.py
quick: $(VENV)/built $(VENV)/extra-test
	$(BIN)/python -m pytest -q -n 2 -m "not external" $(addprefix tests/,$(QUICK))

test: $(VENV)/built $(VENV)/peers
	$(BIN)/python -m pytest -q -n 2 $(TESTS)

# scikit-learn's own tests of the classes that are patched. tools/sklearn_suite.py judges the run.
test-sklearn: $(VENV)/built $(VENV)/extra-test
	$(BIN)/python -m pylinclf -m pytest -q --tb=line -c tools/sklearn_suite.ini $(TESTS)

lint: $(VENV)/extra-lint $(VENV)/extra-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	@$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)
	$(BIN)/mypy

# The manual, in build/manual.
docs: $(VENV)/built $(VENV)/extra-docs
	$(BIN)/mkdocs build

format: $(VENV)/extra-lint
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(CXX_FILES)

# The asv suite needs no data. The comparison with other libraries runs if PYLINCLF_DATA is set.
bench: $(VENV)/built $(VENV)/extra-bench
ifdef PYLINCLF_DATA
	$(BIN)/python -m benchmarks.compare $(WORKLOADS)
else
	$(BIN)/asv machine --yes
	$(BIN)/asv run --python=same --quick
endif

clean:
	rm -rf .venv build dist

# Prints the requirements that pyproject.toml lists for the build, the package or an extra.
REQUIREMENTS = $(PYTHON) tools/requirements.py

$(VENV)/tools: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(REQUIREMENTS) build run > $(VENV)/requirements.txt
	$(INSTALL) cmake ninja -r $(VENV)/requirements.txt
	touch $@

$(VENV)/extra-%: $(VENV)/tools
	$(REQUIREMENTS) $* > $@.txt
	$(INSTALL) -r $@.txt
	touch $@

# One at a time, because a peer may have no wheel for this Python. Its tests are then skipped.
$(VENV)/peers: $(VENV)/extra-test
	for peer in $$($(REQUIREMENTS) peers); do \
	  $(INSTALL) --only-binary :all: "$$peer" || echo "Going on without $$peer."; \
	done
	touch $@

# An editable install. The build folder stays, so a change to the C++ recompiles only that file.
$(VENV)/built: $(VENV)/tools $(SOURCES)
	PATH="$(BIN):$$PATH" $(INSTALL) --no-build-isolation --no-deps -e . \
	  -Cbuild-dir=$(BUILD) -Ccmake.define.PYLINCLF_WERROR=$(if $(WERROR),ON,OFF)
	touch $@

include tools/checks.mk
include tools/wheels.mk
