# Each target installs what it needs into ignored folders.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
READY := .venv/ready
export PATH := $(BIN):$(PATH)
export PYTHONWARNINGS := ignore:DSA is deprecated

.PHONY: demo sandbox test bench lint format lock clean

demo: $(READY)
	@$(BIN)/python -m tests.sandbox demo

sandbox: $(READY)
	@$(BIN)/python -m tests.sandbox serve

test: $(READY)
	$(BIN)/python -m tests.sandbox.programs
	$(BIN)/pytest -q -n 2 --dist loadfile $(ARGS)

bench: $(READY)
	@$(BIN)/python -m tests.benchmarks $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python tools/check_imports.py
	$(BIN)/python tools/lint_collection.py

format: $(READY)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

lock: $(READY)
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		requirements-dev.in -o requirements-dev.txt

clean:
	rm -rf .venv .sandbox build

$(READY): requirements-dev.txt
	@echo "Installing the Python dependencies into .venv (once)."
	@test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/pip install --quiet $$(grep '^uv==' $<); }
	@$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -r $<
	@$(BIN)/python tools/link_collection.py
	@touch $@
