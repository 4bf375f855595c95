PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-oldest docs notebooks bench calibrate

demo: .venv/.dev
	$(BIN)/python examples/penguins.py

test: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 2 --dist worksteal

# The package's own dependencies are at their lower bounds. The tools are then added, and replace none of those.
test-oldest: .venv/.dev
	$(BIN)/uv venv --clear --python $(BIN)/python out/oldest
	$(BIN)/uv pip install --python out/oldest --resolution lowest-direct --editable '.[dask,sklearn]'
	$(BIN)/uv pip install --python out/oldest --editable '.[dev]'
	out/oldest/bin/pytest -n 2 --dist worksteal

docs: .venv/.docs
	$(BIN)/mkdocs build

notebooks: .venv/.dev
	$(BIN)/python tools/notebooks.py
	$(BIN)/python -m tools.examples

bench: .venv/.dev .venv/.bench
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.point_estimates
	$(BIN)/python -m benchmarks.nutpie_rates
	$(BIN)/python -m benchmarks.large_groups
	$(BIN)/python -m benchmarks.first_fit
	$(BIN)/python -m benchmarks.neighbours
	$(BIN)/python -m benchmarks.sweep
	$(BIN)/python -m benchmarks.shrinkage
	$(BIN)/python -m benchmarks.dependence
	$(BIN)/python -m benchmarks.imputation --only speed
	$(BIN)/python -m benchmarks.many_fits
	$(BIN)/python -m benchmarks.studies
	$(BIN)/python -m benchmarks.follow_ups
	$(BIN)/python -m benchmarks.scale
	$(BIN)/python -m benchmarks.memory
	$(BIN)/python -m benchmarks.cluster

calibrate: .venv/.dev
	$(BIN)/pytest -n 2 --dist worksteal -m long
	$(BIN)/python -m benchmarks.calibrate
	$(BIN)/python -m benchmarks.coverage
	$(BIN)/python -m benchmarks.imputation --only coverage

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 12))' || { \
		echo "bayesglm needs Python 3.12 or newer, and $(PYTHON) is $$($(PYTHON) -V 2>&1)."; \
		echo "Name a newer one, as in: make $(MAKECMDGOALS) PYTHON=python3.12"; exit 1; }
	$(PYTHON) -m venv .venv

.venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
