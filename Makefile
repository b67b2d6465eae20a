PYTHON ?= python3
ENGINE ?= embedded
VENV := .venv
BIN := $(VENV)/bin
READY := $(VENV)/ready
# Where Python may not write bytecode, as in many containers, every command would otherwise compile its source again.
COMPILE = $(BIN)/python -m compileall -q aggregator ballotbox ingest loadtest tallyroom tallyroom_kit

.PHONY: install demo test smoke lint loadtest soak bench race lock

install: $(READY)

$(READY): requirements.lock pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Tallyroom needs Python 3.11 or later: make PYTHON=python3.11")'
	test -x $(BIN)/uv || { $(PYTHON) -m venv $(VENV) && $(BIN)/pip install --quiet --constraint requirements.lock uv; }
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --requirement requirements.lock --editable .
	$(COMPILE)
	@touch $@

demo: $(READY)
	$(BIN)/tallyroom demo --engine $(ENGINE)

test: $(READY)
	$(COMPILE)
	$(BIN)/pytest --numprocesses 3 --dist worksteal

smoke: demo
	$(BIN)/pytest --quiet --numprocesses 2 tests/tallyroom/test_openapi.py tests/test_docs.py tests/ballotbox/test_table.py

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

loadtest: $(READY)
	$(BIN)/tallyroom loadtest --engine $(ENGINE)

soak: $(READY)
	SIMULATION_HISTORIES=10000 $(BIN)/pytest --numprocesses 2 --timeout 0 tests/simulation/test_histories.py

bench: $(READY)
	$(COMPILE)
	$(BIN)/python -m benchmarks $(ONLY)

race: $(READY)
	$(BIN)/python -m benchmarks.race $(ONLY)

lock: $(READY)
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-header --no-annotate pyproject.toml -o requirements.lock
