# Each target sets up .venv for itself. To use an interpreter that has the packages already, with no
# network, name it: make test PYTHON=python3

ifndef PYTHON
PYTHON := .venv/bin/python
needs = .venv/has-$(1)
endif

NATIVE = $(shell find csrc benchmarks examples tests -name '*.h' -o -name '*.cpp' -o -name '*.cuh' -o -name '*.cu')
ARCH ?= 75 80 86 89 90 100 120

.PHONY: demo test benchmarks lint compile sanitize sanitize-cpu sanitize-cuda

demo: $(call needs,examples)
	$(PYTHON) -m examples.quickstart $(if $(PHOTO),"$(PHOTO)")

test: $(call needs,test)
	$(PYTHON) -m pytest $(ARGS)

benchmarks: $(call needs,benchmarks)
	$(PYTHON) -m benchmarks $(ARGS)

lint: $(call needs,lint) $(call needs,test)
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy
	@$(PYTHON) -c 'import clang_format; clang_format.clang_format()' --dry-run --Werror $(NATIVE)

# Compiles and links all CUDA in the repository, and fails on a new register spill. It needs nvcc, and no GPU.
compile: $(call needs,test)
	$(PYTHON) -m tests.compile_cuda $(ARCH)

sanitize: sanitize-cpu sanitize-cuda

sanitize-cpu sanitize-cuda: sanitize-%: $(call needs,test)
	$(PYTHON) -m tests.sanitize $* $(ARGS)

.venv/pyvenv.cfg:
	python3 -m venv .venv

.venv/has-%: pyproject.toml | .venv/pyvenv.cfg
	.venv/bin/python -m pip install --quiet --editable '.[$*]'
	@touch $@
