# Each target sets up what it needs, in .venv and build/.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
SOURCES := CMakeLists.txt pyproject.toml $(shell find csrc -type f)
CXX_FILES := $(shell find benchmarks csrc tests -name '*.[ch]pp')

.PHONY: demo test lint bench format clean
demo: .venv/built
	$(BIN)/python docs/examples/demo.py

test: .venv/built .venv/extra-test
	$(BIN)/python -m pytest -q -n 2

lint: .venv/extra-lint .venv/extra-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)
	$(BIN)/mypy

format: .venv/extra-lint
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(CXX_FILES)

# The asv suite needs no data. The comparison with other libraries runs if PYLINCLF_DATA is set.
bench: .venv/built .venv/extra-bench
ifdef PYLINCLF_DATA
	$(BIN)/python -m benchmarks.compare $(WORKLOADS)
else
	$(BIN)/asv machine --yes
	$(BIN)/asv run --python=same --quick
endif

clean:
	rm -rf .venv build

# Prints the requirements that pyproject.toml lists for the build, the package or an extra.
REQUIREMENTS = $(PYTHON) tools/requirements.py

.venv/tools: pyproject.toml
	$(PYTHON) -m venv .venv
	$(REQUIREMENTS) build run > .venv/requirements.txt
	$(BIN)/python -m pip install -q cmake ninja -r .venv/requirements.txt
	touch $@

.venv/extra-%: .venv/tools
	$(REQUIREMENTS) $* > $@.txt
	$(BIN)/python -m pip install -q -r $@.txt
	touch $@

# An editable install. The build folder stays, so a change to the C++ recompiles only that file.
.venv/built: .venv/tools $(SOURCES)
	PATH="$(BIN):$$PATH" $(BIN)/python -m pip install -q --no-build-isolation --no-deps -e . \
	  -Cbuild-dir=build/editable -Ccmake.define.PYLINCLF_WERROR=$(if $(WERROR),ON,OFF)
	touch $@

include tools/checks.mk
