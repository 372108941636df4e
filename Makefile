PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: study test lint install bench soak

study: $(READY)
	$(BIN)/python studies/run.py --study tuned_vs_fixed

test: $(READY)
	$(BIN)/pytest -n 2 --dist loadfile

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(READY)
	$(BIN)/python -m tests.benchmarks.bench_speed $(DATA)

soak: $(READY)
	$(BIN)/python -m tests.benchmarks.soak

install: $(READY)

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
