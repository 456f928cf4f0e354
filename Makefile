PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: pipeline dashboard test lint bench

pipeline: $(READY)
	$(BIN)/fundusgap run $(if $(STUDY),"$(STUDY)") $(if $(PROFILE),--profile "$(PROFILE)")

dashboard: $(READY)
	$(BIN)/fundusgap dashboard $(if $(PORT),--port "$(PORT)")

test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

bench: $(READY)
	$(BIN)/python -m benchmarks $(BENCH) $(if $(STUDY),--study "$(STUDY)")

$(READY): requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -r requirements.txt -e .
	touch $@
