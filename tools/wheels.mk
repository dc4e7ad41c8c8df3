# Wheels, and the core for other systems. Zig brings Clang, libc++ and each system's C library.
.PHONY: wheel test-wheel windows macos check-workflow

ZIG := $(BIN)/python -m ziglang c++
# Builds a wheel in build/$@/raw, for Zig's target $(1), with more settings in $(2).
define zig_wheel
	rm -rf build/$@/raw
	CXX="$(ZIG) -target $(1)" PATH="$(BIN):$$PATH" $(BIN)/python -m build --wheel --no-isolation \
	  --outdir build/$@/raw -Cbuild-dir=build/$@/objects -Clogging.level=ERROR \
	  -Ccmake.define.PYLINCLF_WERROR=ON -Ccmake.define.CMAKE_MODULE_LINKER_FLAGS=-s $(2)
endef

TEST_PACKAGES := hypothesis matplotlib pandas polars pytest pytest-xdist
# Ctrl-C, limits on threads and memory, exits, and each instruction set.
RUNTIME_TESTS := -q -m external tests/runtime

ARCH := $(shell uname -m)
PYTHON_TAG = $$($(BIN)/python -c "import sys; print('cp%d%d' % sys.version_info[:2] + sys.abiflags)")

# A manylinux wheel in dist/, for the Python in .venv.
wheel: $(VENV)/extra-wheels
	$(call zig_wheel,$(ARCH)-linux-gnu.2.17)
	PATH="$(BIN):$$PATH" auditwheel repair --plat manylinux_2_17_$(ARCH) -w dist build/$@/raw/*.whl

# That wheel in a new environment with no compiler on the path: the README's example, then the tests.
test-wheel: wheel
	$(PYTHON) -m venv --clear build/$@
	PATH= build/$@/bin/pip install -q --no-compile --only-binary :all: dist/*$(PYTHON_TAG)-manylinux*.whl
	sed -n '/^```python/,/^```/{/```/!p}' README.md | PATH= build/$@/bin/python -I -
	build/$@/bin/pip install -q --no-compile $(TEST_PACKAGES)
	mkdir build/$@/copy && cp -r tests tools pyproject.toml build/$@/copy
	cd build/$@/copy && ../bin/python -m pytest -n 2 $(CORE_TESTS) $(TESTS)
	cd build/$@/copy && ../bin/python -m pytest -n 2 $(RUNTIME_TESTS)

WINDOWS_PYTHON := build/windows/python
$(WINDOWS_PYTHON)/python.exe:
	micromamba create -q -y -p "$(CURDIR)/$(@D)" --platform win-64 -c conda-forge python=3.11

$(WINDOWS_PYTHON)/bcryptprimitives.dll: tools/wine_random.cpp $(WINDOWS_PYTHON)/python.exe
	$(ZIG) -target x86_64-windows-gnu -O3 -s -shared -o $@ $< -ladvapi32

FOR_WINDOWS := -Cwheel.tags=cp311-cp311-win_amd64 -Ccmake.python-hints=false -Cinstall.strip=false \
  $(addprefix -Ccmake.define.,CMAKE_SYSTEM_NAME=Windows PYBIND11_USE_CROSSCOMPILING=ON \
    Python_INCLUDE_DIR=$(CURDIR)/$(WINDOWS_PYTHON)/include \
    Python_LIBRARY=$(CURDIR)/$(WINDOWS_PYTHON)/libs/python311.lib \
    PYTHON_MODULE_EXTENSION=.cp311-win_amd64.pyd PYTHON_IS_DEBUG=OFF PYTHON_MODULE_DEBUG_POSTFIX=)

# Wine's own C library lacks functions that numpy calls, so Python's copy of Microsoft's is used.
# Under Wine 8, Python cannot start if its output is a file, so it is a pipe.
TEST_IN_WINE = cd build/$@/site && WINEPREFIX="$(CURDIR)/build/$@/wine" WINEDEBUG=-all \
  WINEDLLOVERRIDES="ucrtbase=n,b" PYTHONPATH=. bash -o pipefail -c '"$$@" < /dev/null 2>&1 | cat' - \
  wine $(CURDIR)/$(WINDOWS_PYTHON)/python.exe -m pytest -n 2

# A wheel for Windows in dist/, tested under Wine. PINS="'numpy<2'" tests other versions with it.
# pip judges requirements by the host, so those that only Windows has are named here.
windows: $(VENV)/extra-wheels $(WINDOWS_PYTHON)/bcryptprimitives.dll
	$(call zig_wheel,x86_64-windows-gnu,$(FOR_WINDOWS))
	mkdir -p dist && cp build/$@/raw/*.whl dist
	rm -rf build/$@/site
	$(INSTALL) --target build/$@/site --platform win_amd64 --python-version 3.11 \
	  --only-binary :all: build/$@/raw/*.whl $(TEST_PACKAGES) colorama tzdata $(PINS)
	cp -r tests tools pyproject.toml build/$@/site
	$(TEST_IN_WINE) $(CORE_TESTS) $(TESTS)
	$(TEST_IN_WINE) $(RUNTIME_TESTS)

# The core and its bindings for Apple silicon, compiled only.
macos: $(VENV)/extra-wheels
	CXX="$(ZIG) -target aarch64-macos" $(CONFIGURE) -B build/$@ $(RELEASE) $(WITH_PYTHON) \
	  -DCMAKE_SYSTEM_NAME=Darwin -DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY
	$(CMAKE) --build build/$@ $(JOBS) --target portable simd_baseline bindings

build/actionlint/bin/actionlint:
	micromamba create -q -y -p "$(CURDIR)/build/actionlint" -c conda-forge actionlint

check-workflow: build/actionlint/bin/actionlint
	$< .github/workflows/*.yml
