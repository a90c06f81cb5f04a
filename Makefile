# Each target sets up .venv for itself. To use an interpreter that has the packages already, with no
# network, name it: make test PYTHON=python3

ifndef PYTHON
PYTHON := .venv/bin/python
needs = .venv/has-$(1)
# A recipe's line that installs pip's nvcc, if there is a GPU to build for and no toolkit.
get_nvcc = $(PYTHON) -c 'from torch_gpuops._jit import toolchain; exit(toolchain.wants_pip_nvcc())' \
	|| $(MAKE) --no-print-directory .venv/has-cuda
endif

NATIVE = $(shell find csrc benchmarks examples tests -name '*.h' -o -name '*.cpp' -o -name '*.cuh' -o -name '*.cu')
ARCH ?= 75 80 86 89 90 100 120

# The path is text. It reaches the shell as a variable, so that neither make nor the shell reads it as syntax.
override PHOTO := $(value PHOTO)
export PHOTO

.PHONY: demo test test-gpus benchmarks lint wheel compile compile-pip sanitize sanitize-cpu sanitize-cuda

demo: $(call needs,examples)
	@$(get_nvcc)
	$(PYTHON) -m examples.quickstart $(if $(PHOTO),-- "$$PHOTO")

# A whole run builds all families first, or its workers would wait for each other's builds. A worker takes whole
# files, which share their fixtures. Its idle threads sleep, or they would spin on the cores of the other workers.
test: $(call needs,test)
	@$(get_nvcc)
	$(if $(ARGS),,$(PYTHON) -m torch_gpuops build)
	OMP_WAIT_POLICY=passive $(PYTHON) -m pytest --numprocesses auto --dist loadfile $(ARGS)

# The CUDA tests as a T4, an A10, an A100 and a 16-SM partition. ARGS="t4 -n 8" runs one, with pytest's options.
test-gpus: $(call needs,test)
	@$(get_nvcc)
	OMP_WAIT_POLICY=passive $(PYTHON) -m tests.other_gpus $(ARGS)

benchmarks: $(call needs,benchmarks)
	@$(get_nvcc)
	$(PYTHON) -m benchmarks $(ARGS)

lint: $(call needs,lint) $(call needs,test)
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy
	@$(PYTHON) -c 'import clang_format; clang_format.clang_format()' --dry-run --Werror $(NATIVE)

# Leaves a wheel in dist/ that needs no compiler. It has kernels for the CPU and the GPUs of ARCH, and bindings
# for this torch. It needs no GPU. With ARCH= it serves the CPU alone.
wheel: $(call needs,wheel)
	@export TORCH_GPUOPS_ARCH="$(ARCH)"; $(get_nvcc)
	rm -rf build/libraries
	$(PYTHON) -m torch_gpuops build $(if $(ARCH),--arch $(ARCH),--device cpu) --copy-to build/libraries $(ARGS)
	TORCH_GPUOPS_SHIP=build/libraries $(PYTHON) -m build --wheel --no-isolation

# Compiles and links all CUDA in the repository, and fails on a new register spill. It needs no GPU.
compile: $(call needs,test)
	@export TORCH_GPUOPS_ARCH="$(ARCH)"; $(get_nvcc)
	$(PYTHON) -m tests.compile_cuda $(ARCH)

# Builds and loads a CUDA family with pip's nvcc, and with the system's hidden. It needs no GPU.
compile-pip: $(call needs,cuda)
	$(PYTHON) -m tests.pip_toolkit $(ARGS)

sanitize: sanitize-cpu sanitize-cuda

sanitize-cpu sanitize-cuda: sanitize-%: $(call needs,test)
	$(PYTHON) -m tests.sanitize $* $(ARGS)

.venv/pyvenv.cfg:
	python3 -m venv .venv

.venv/has-%: pyproject.toml | .venv/pyvenv.cfg
	.venv/bin/python -m pip install --quiet --editable '.[$*]'
	@touch $@
