# Each target installs what it needs into ignored folders.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
READY := .venv/ready
export PATH := $(BIN):$(PATH)
export PYTHONWARNINGS := ignore:DSA is deprecated

# A new ansible-core can change how plugins load, how playbooks template and what is shown. These tests meet all of that.
MEETS_ANSIBLE := tests/unit/test_bridge.py tests/unit/test_leaks.py tests/unit/fleet tests/drills/test_fleet.py \
	$$(grep -rlE --include='*.py' 'run_playbook|\.playbook\(' tests/unit tests/integration)
# Between them, these run each job's playbook and the callback, and use each library of requirements.txt.
MEETS_OLDEST := tests/unit/test_bridge.py tests/unit/test_leaks.py tests/unit/fleet tests/unit/audit tests/unit/zap \
	tests/unit/tunnel/test_cloudflare.py tests/integration/kube tests/integration/fleet/test_reconcile_playbook.py \
	tests/integration/pki/test_playbook.py tests/integration/audit/test_sources.py \
	tests/integration/adoption/test_baseline.py tests/integration/kms/test_vault.py \
	tests/integration/kms/test_store_contract.py tests/integration/kms/test_files_and_values.py \
	tests/drills/test_fleet.py::test_a_run_reads_at_a_glance

.PHONY: demo sandbox test drills interop nodes newest oldest faults fuzz bench dist lint format lock clean

demo: $(READY)
	@$(BIN)/python -m tests.sandbox demo

sandbox: $(READY)
	@$(BIN)/python -m tests.sandbox serve

test: $(READY)
	$(BIN)/python -m tests.sandbox.programs
	$(BIN)/pytest -q -n 2 --dist loadfile $(ARGS)

drills: $(READY)
	$(BIN)/python -m tests.sandbox.programs
	$(BIN)/pytest -q -n 2 --dist loadfile tests/drills $(ARGS)

interop: $(READY)
	$(BIN)/python -m tests.sandbox.programs
	test -x .sandbox/go/multirootca || GOBIN=$(CURDIR)/.sandbox/go go install github.com/cloudflare/cfssl/cmd/multirootca@v1.6.5
	$(BIN)/pytest -q -n 2 --dist loadfile tests/interop $(ARGS)

nodes: $(READY)
	$(BIN)/python -m tests.nodes -m pytest -q -rP --durations=0 $(or $(ARGS),tests/nodes)

newest: $(READY)
	@$(BIN)/python -m tests.sandbox.pythons newest -q -n 2 --dist loadfile $(or $(ARGS),$(MEETS_ANSIBLE))

oldest: $(READY)
	@$(BIN)/python -m tests.sandbox.pythons oldest -q -n 2 --dist loadfile $(or $(ARGS),$(MEETS_OLDEST))

faults: $(READY)
	$(BIN)/python -m tests.sandbox.programs
	FAULT_SCHEDULES=$(or $(SCHEDULES),5000) $(BIN)/pytest -q -n 2 tests/integration/faults $(ARGS)

fuzz: $(READY)
	@$(BIN)/uv pip install --quiet --python $(BIN)/python atheris
	@$(BIN)/python -m tests.fuzz $(ARGS)

bench: $(READY)
	@$(BIN)/python -m tests.benchmarks $(ARGS)

dist: $(READY)
	@REPOSITORY="$(REPOSITORY)" $(BIN)/python tools/dist.py

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python tools/check_imports.py
	$(BIN)/python tools/check_complexity.py
	$(BIN)/python tools/generate_roles.py --check
	$(BIN)/python tools/generate_notices.py --check
	$(BIN)/python tools/lint_collection.py

format: $(READY)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIN)/python tools/generate_roles.py
	$(BIN)/python tools/generate_notices.py

lock: $(READY)
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		requirements-dev.in -o requirements-dev.txt

clean:
	rm -rf .venv .sandbox build dist

$(READY): requirements-dev.txt
	@echo "Installing the Python dependencies into .venv (once)."
	@test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/pip install --quiet $$(grep '^uv==' $<); }
	@$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -r $<
	@$(BIN)/python tools/link_collection.py
	@touch $@
