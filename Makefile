PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test types suite benchmark results reference

demo: .venv/core
	$(BIN)/python examples/demo.py demo.png

test: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(MAKE) -j 2 -O -k types suite

types: .venv/dev
	$(BIN)/mypy

suite: .venv/dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile

benchmark: .venv/dev
	$(BIN)/python benchmarks/speed.py

results: .venv/dev
	$(BIN)/python benchmarks/results.py

reference: .venv/core
	$(BIN)/python docs/make_reference.py

.venv/core: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 15) or sys.exit("wellposed needs Python 3.15 or newer, \
	and $(PYTHON) is " + sys.version.split()[0] + ". Try: make PYTHON=python3.15")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e .
	touch $@

.venv/dev: .venv/core
	$(BIN)/pip install -q -c constraints.txt -e ".[dev]"
	touch $@
