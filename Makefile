PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
TESTS_READY := .venv/.tests-ready

.PHONY: pipeline dashboard test lint bench gpu-check

pipeline: $(READY)
	$(BIN)/fundusgap run $(if $(STUDY),"$(STUDY)") $(if $(PROFILE),--profile "$(PROFILE)")

dashboard: $(READY)
	$(BIN)/fundusgap dashboard $(if $(PORT),--port "$(PORT)")

# Compiled first, since where Python may not keep byte code, each process that a test starts would compile it again.
test: $(TESTS_READY)
	$(BIN)/python -m compileall -q fundusgap dashboard pipeline benchmarks
	OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

lint: $(TESTS_READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

bench: $(TESTS_READY)
	$(BIN)/python -m benchmarks $(BENCH) $(if $(STUDY),--study "$(STUDY)")

# It installs nothing, so that it runs on a machine without a network: in .venv if there is one, else in $(PYTHON).
gpu-check:
	$(if $(wildcard $(READY)),$(BIN)/python,$(PYTHON)) -m benchmarks.gpu_check $(if $(DEVICE),--device "$(DEVICE)")

$(READY): requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -r requirements.txt -e .
	touch $@

$(TESTS_READY): $(READY) requirements-test.txt
	$(BIN)/pip install -r requirements.txt -r requirements-test.txt
	touch $@
