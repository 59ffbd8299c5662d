# `make` sets up .venv/ and runs both methods on the synthetic sample. `make test` runs the tests.
PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: run test lint bench vlfeat

run: .venv/.deep
	.venv/bin/dvc repro
	@echo
	@.venv/bin/patchpool results
	@echo "The report is results/report.html."

# Two test processes fill two cores, and BLAS's own threads would then mostly wait for each other.
test: .venv/.dev
	OPENBLAS_NUM_THREADS=1 .venv/bin/pytest -n 2 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/.dev
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy

bench: .venv/.deep .venv/.bench vlfeat
	$(if $(IMAGES),,$(error Name a folder of class folders: make bench IMAGES=...))
	.venv/bin/python benchmarks/run.py "$(IMAGES)" $(ARGS)

# cyvlfeat compiles against VLFeat (on Debian, libvlfeat-dev) and cannot be built in isolation.
vlfeat: .venv/.dev
	.venv/bin/pip install --quiet cython setuptools wheel
	.venv/bin/pip install --quiet --no-build-isolation cyvlfeat

.venv/.%: pyproject.toml | .venv/bin/pip
	.venv/bin/pip install --editable ".[$*]"
	touch $@

.venv/bin/pip:
	$(PYTHON) -m venv .venv
