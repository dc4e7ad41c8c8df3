# Other builds of the same code. CONTRIBUTING.md says what each needs installed.
.PHONY: native cpp-example asan asan-python tsan clang arm64 wide no-avx oldest newest package

CMAKE := PATH="$(BIN):$$PATH" $(BIN)/cmake
CONFIGURE := $(CMAKE) -S . -G Ninja --log-level=WARNING -DPYLINCLF_WERROR=ON
WITH_PYTHON = -DPython_EXECUTABLE=$(BIN)/python -Dpybind11_DIR=$$($(BIN)/python -m pybind11 --cmakedir)
RELEASE := -DCMAKE_BUILD_TYPE=Release
NATIVE := -DPYLINCLF_PYTHON=OFF -DPYLINCLF_TESTS=ON
JOBS := -j $(shell getconf _NPROCESSORS_ONLN)
CTEST := $(BIN)/ctest $(JOBS) --output-on-failure --no-tests=error --test-dir
# Tests of the package's own code, without those that start clusters, compilers or capped processes.
CORE_TESTS := -q -m "not external"

# Builds in build/$(1), and makes a copy of the package there that tests can import.
define build_package
	$(CONFIGURE) -B build/$(1) $(WITH_PYTHON) $(2)
	$(CMAKE) --build build/$(1) $(JOBS)
	rm -rf build/$(1)/site && mkdir build/$(1)/site
	cp -r pylinclf tests tools pyproject.toml build/$(1)/site
	cp build/$(1)/_core*.so build/$(1)/site/pylinclf
	$(BIN)/python -m venv --without-pip build/$(1)/bare
endef
# An empty environment borrows our packages but not the editable install's import hook, so that
# pytest and its workers import the copy.
SITE_PACKAGES = $$($(BIN)/python -c "import site; print(site.getsitepackages()[0])")
IN_COPY = cd build/$(1)/site && PYTHONPATH=.:$(SITE_PACKAGES)
TEST_COPY = $(CURDIR)/build/$@/bare/bin/python -m pytest -n 2 $(CORE_TESTS)

# The C++ tests, without Python.
native: $(VENV)/tools
	$(CONFIGURE) -B build/native $(NATIVE) $(RELEASE)
	$(CMAKE) --build build/native $(JOBS)
	$(CTEST) build/native

# Installs pylinclf::core, and builds and runs the example against that copy alone.
cpp-example: $(VENV)/tools
	$(CONFIGURE) -B build/native $(NATIVE) $(RELEASE)
	$(CMAKE) --build build/native $(JOBS) --target core
	rm -rf build/installed build/cpp-example
	$(CMAKE) --install build/native --component core --prefix build/installed > /dev/null
	$(CMAKE) -S docs/examples/cpp -B build/cpp-example -G Ninja --log-level=WARNING \
	  -DCMAKE_PREFIX_PATH="$(CURDIR)/build/installed"
	$(CMAKE) --build build/cpp-example
	build/cpp-example/train_svm

# The C++ tests under AddressSanitizer and UBSan.
asan: $(VENV)/tools
	$(CONFIGURE) -B build/asan $(NATIVE) -DPYLINCLF_SANITIZE=address,undefined
	$(CMAKE) --build build/asan $(JOBS)
	$(CTEST) build/asan

# The Python tests under them. Python itself leaks at exit, and has not loaded libstdc++ yet.
asan-python: $(VENV)/peers
	$(call build_package,$@,-DPYLINCLF_SANITIZE=address$(COMMA)undefined -DCMAKE_CXX_FLAGS=-O1)
	$(call IN_COPY,$@) ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 \
	  LD_PRELOAD="$$($(CXX) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libstdc++.so)" \
	  $(TEST_COPY) --capture=sys
COMMA := ,

# ThreadSanitizer needs a fixed address layout on recent kernels, where the system allows one.
tsan: $(VENV)/tools
	$(CONFIGURE) -B build/tsan $(NATIVE) -DPYLINCLF_SANITIZE=thread
	$(CMAKE) --build build/tsan $(JOBS)
	$$(setarch -R true 2>/dev/null && echo setarch -R) $(CTEST) build/tsan

clang: $(VENV)/peers
	$(call build_package,clang,$(RELEASE) -DCMAKE_CXX_COMPILER=clang++)
	$(call IN_COPY,clang) $(TEST_COPY)

# AVX-512's vector width and tile shapes, on a CPU without it.
wide: $(VENV)/peers
	$(call build_package,wide,$(RELEASE) -DPYLINCLF_WIDE_BASELINE=ON)
	$(call IN_COPY,wide) PYLINCLF_ISA=baseline $(TEST_COPY)

arm64: $(VENV)/tools
	$(CONFIGURE) -B build/arm64 $(NATIVE) $(RELEASE) -DCMAKE_SYSTEM_NAME=Linux \
	  -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ \
	  '-DCMAKE_CROSSCOMPILING_EMULATOR=qemu-aarch64;-L;/usr/aarch64-linux-gnu'
	$(CMAKE) --build build/arm64 $(JOBS)
	$(CTEST) build/arm64

# The host's environment may name its own CPU to OpenBLAS.
WITHOUT_AVX := OPENBLAS_CORETYPE=Nehalem qemu-x86_64 -cpu Nehalem

no-avx: $(VENV)/built $(VENV)/peers
	$(WITHOUT_AVX) $(BIN)/python -c \
	  "import pylinclf; assert pylinclf.build_info()['instruction_set'] == 'baseline'"
	$(WITHOUT_AVX) $(BIN)/python -m pytest $(CORE_TESTS) \
	  tests/kernels/test_kernels.py tests/svm tests/linear -k "leaves or libsvms or liblinear"

# `make test` in build/$(1), with a virtual environment and a build of its own.
TEST_IN = $(MAKE) test VENV=build/$(1)/venv BUILD=build/editable-$(1)

# Every lower bound in pyproject.toml, exactly. Dask, numpy and matplotlib of that age need an older
# pandas, pyarrow and pyparsing, and do not say so.
oldest:
	mkdir -p build/oldest
	{ $(REQUIREMENTS) build run test | sed -n 's/\[.*\]//; s/>=/==/p'; \
	  printf '%s\n' 'pandas<3' 'pyarrow<20' 'pyparsing<3.3'; } > build/oldest/constraints.txt
	PIP_CONSTRAINT="$(CURDIR)/build/oldest/constraints.txt" $(call TEST_IN,oldest)

# The newest Python that our dependencies have wheels for. Name your own with NEWEST=python3.15.
NEWEST_VERSION := 3.15
CONDA_PYTHON := build/conda-$(NEWEST_VERSION)/bin/python
NEWEST ?= $(CONDA_PYTHON)
NEWEST_TAG = $(shell $(NEWEST) -c "import sys; print(sys.implementation.cache_tag + sys.abiflags)")

newest: $(filter $(CONDA_PYTHON),$(NEWEST))
	$(call TEST_IN,$(NEWEST_TAG)) PYTHON=$(NEWEST)

$(CONDA_PYTHON):
	micromamba create -q -y -p "$(CURDIR)/build/conda-$(NEWEST_VERSION)" -c conda-forge \
	  python=$(NEWEST_VERSION)

build/dist: $(VENV)/tools $(SOURCES) $(shell find pylinclf -name '*.py')
	$(BIN)/python -m pip install -q build
	rm -rf $@ && $(BIN)/python -m build --outdir $@ .

# Outside the checkout: the wheel that was built from the sdist, and an install from git.
package: build/dist
	for source in $(CURDIR)/build/dist/*.whl "git+file://$(CURDIR)"; do \
	  $(PYTHON) -m venv --clear build/package && build/package/bin/pip install -q "$$source" && \
	  (cd build/package && bin/python ../../docs/examples/demo.py) || exit 1; \
	done
