PYTHON ?= python3
# Tools are named by their path, since make 3.81 (macOS) ignores the PATH below when it starts one itself.
BIN := .venv/bin
JOBS := $(shell getconf _NPROCESSORS_ONLN)
# Each worker loads torch, so more would cost more than they save.
WORKERS := $(shell [ $(JOBS) -lt 4 ] && echo $(JOBS) || echo 4)
export PATH := $(CURDIR)/$(BIN):$(PATH)
# clang-tidy is not Apple's, and must be told where the system's headers are.
ifeq ($(shell uname),Darwin)
export SDKROOT := $(shell xcrun --show-sdk-path)
endif

C_FILES := $(shell find $(wildcard include src runtime tests examples) -name '*.[ch]' -o -name '*.cuh')
BUILD_INPUTS := CMakeLists.txt $(shell find $(wildcard cmake include src runtime)) \
                $(shell find python -type d -not -name __pycache__)
TIDY = xargs -n 4 -P $(JOBS) clang-tidy --quiet -p build/sanitize

CONFIGURE = $(BIN)/cmake -S . -B $(@D) -G Ninja --log-level=WARNING -DJUMAR_TESTS=ON -DJUMAR_WERROR=ON
DEBUG := -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS_DEBUG='-g -O1'
FUZZ ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_SECONDS ?= 60

.PHONY: setup demo test test-c test-python test-threads test-clang test-aarch64 fuzz lint lint-changed format bench clean

setup: .venv/installed

# The environment sees the system's packages, so that an installed torch is reused.
.venv/tools: pyproject.toml
	$(PYTHON) -m venv --system-site-packages .venv
	$(BIN)/pip install --quiet --disable-pip-version-check scikit-build-core cmake ninja
	$(BIN)/pip install --quiet --disable-pip-version-check --no-build-isolation --editable '.[cuda,dev]'
	touch $@

.venv/installed: .venv/tools $(BUILD_INPUTS)
	$(BIN)/pip install --quiet --disable-pip-version-check --no-build-isolation --no-deps --editable .
	$(BIN)/python -m compileall -q python/jumar
	touch $@

build/sanitize/build.ninja: .venv/tools
	$(CONFIGURE) $(DEBUG) -DJUMAR_SANITIZE=address,undefined

build/threads/build.ninja: .venv/tools
	$(CONFIGURE) $(DEBUG) -DJUMAR_SANITIZE=thread

build/clang/build.ninja: .venv/tools
	$(CONFIGURE) -DCMAKE_C_COMPILER=clang

build/aarch64/build.ninja: .venv/tools
	$(CONFIGURE) --toolchain cmake/toolchains/aarch64.cmake

build/fuzz/build.ninja: .venv/tools
	$(CONFIGURE) $(DEBUG) -DCMAKE_C_COMPILER=clang -DJUMAR_SANITIZE=address,undefined -DJUMAR_LIBFUZZER=ON

demo: setup
	$(BIN)/jumar run examples/04_gemm.py

test: lint test-c test-python

test-c: build/sanitize/build.ninja
	$(BIN)/cmake --build build/sanitize
	$(BIN)/ctest --test-dir build/sanitize --output-on-failure -j $(JOBS)

test-threads: build/threads/build.ninja
	$(BIN)/cmake --build build/threads --target test_threads test_npu test_heap
	$(BIN)/ctest --test-dir build/threads --output-on-failure -R 'test_(threads|npu|heap)'

test-clang test-aarch64: test-%: build/%/build.ninja
	$(BIN)/cmake --build build/$*
	$(BIN)/ctest --test-dir build/$* --output-on-failure -j $(JOBS)

# What a search learns stays in build/fuzz/corpus, and an input that fails is written to build/fuzz.
fuzz: build/fuzz/build.ninja
	$(BIN)/cmake --build build/fuzz --target $(FUZZ:%=fuzz_%)
	mkdir -p $(FUZZ:%=build/fuzz/corpus/%)
	cd tests && for name in $(FUZZ); do \
	    ../build/fuzz/tests/fuzz/fuzz_$$name -max_total_time=$(FUZZ_SECONDS) -timeout=20 -max_len=4096 \
	        -artifact_prefix=../build/fuzz/$$name- ../build/fuzz/corpus/$$name || exit; \
	done

test-python: setup
	$(BIN)/python -m pytest -q --numprocesses $(WORKERS) --dist loadfile

lint: setup build/sanitize/build.ninja
	$(BIN)/clang-format --dry-run --Werror $(C_FILES)
	$(BIN)/python -m ruff check --quiet
	$(BIN)/python -m ruff format --check --quiet
	$(BIN)/python -m mypy
	$(BIN)/cmake --build build/sanitize --target build.ninja
	echo $(filter src/%.c tests/%.c,$(C_FILES)) | $(TIDY)

# The quick form: only what differs from the branch that this one tracks.
lint-changed: CHANGED = $(wildcard $(shell git diff --name-only @{upstream}; git ls-files -o --exclude-standard))
lint-changed: build/sanitize/build.ninja
	$(BIN)/python -m ruff check --quiet
	$(if $(filter python/%.py,$(CHANGED)),$(BIN)/python -m mypy)
	$(BIN)/cmake --build build/sanitize --target build.ninja
	$(if $(filter %.c,$(CHANGED)),echo $(filter %.c,$(CHANGED)) | $(TIDY))

format: .venv/tools
	$(BIN)/clang-format -i $(C_FILES)
	$(BIN)/python -m ruff check --quiet --select I --fix
	$(BIN)/python -m ruff format --quiet

bench: setup
	$(BIN)/python bench/run.py

docs/timeline.png: setup
	$(BIN)/jumar profile --plot $@ examples/08_msprof_benchmark.py

clean:
	rm -rf .venv build
