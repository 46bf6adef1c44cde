# `make demo` and `make test` set themselves up, given Python 3.11+ and a C++20 compiler.
PYTHON ?= python3
VENV ?= .venv
BUILD ?= build/python
# "ON" also builds the C++ tests and benchmarks, which need doctest's header.
CPP_TESTS ?= OFF
export PATH := $(abspath $(VENV))/bin:$(PATH)

CPP_FILES = $(shell git ls-files '*.cpp' '*.h' '*.metal')

.PHONY: install demo test test-adapters test-cpp lint format peers

$(VENV)/ready: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --upgrade 'pip>=25.1'
	$(VENV)/bin/pip install --quiet --group build --group demo
	touch $@

$(VENV)/group-%: $(VENV)/ready
	$(VENV)/bin/pip install --quiet --group $*
	touch $@

install: $(VENV)/ready
	$(VENV)/bin/pip install --quiet --no-build-isolation --no-deps -Cbuild-dir=$(BUILD) \
	  -Ccmake.define.PLANISH_TESTS=$(CPP_TESTS) -Ccmake.define.CMAKE_EXPORT_COMPILE_COMMANDS=ON .

# make demo WAV=speech.wav
demo: install
	$(VENV)/bin/python examples/demo.py --picture build/mel.png $(if $(WAV),-- "$$WAV")

test: install $(VENV)/group-test
	$(VENV)/bin/python -m pytest -n auto

# planish.torch and planish.onnx, which need large packages and download models.
test-adapters: install $(VENV)/group-adapters
	$(VENV)/bin/python -m pytest tests/adapters
	$(VENV)/bin/python -m pytest tests/package/test_docs.py -k 'torch or onnx'

test-cpp:
	$(MAKE) install CPP_TESTS=ON
	$(BUILD)/planish_tests

peers: install $(VENV)/group-peers

format: $(VENV)/group-lint
	$(VENV)/bin/ruff format .
	$(VENV)/bin/clang-format -i $(CPP_FILES)

lint: $(VENV)/group-lint
	$(MAKE) install CPP_TESTS=ON
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/clang-format --dry-run --Werror $(CPP_FILES)
	cp $(BUILD)/_core.pyi python/planish/
	$(VENV)/bin/mypy
	$(VENV)/bin/python .ci/tidy.py $(BUILD)

-include tests/metal/check-metal.mk
include tests/check-all.mk
