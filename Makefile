PYTHON ?= python3
BIN := .venv/bin
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2

.PHONY: fit test quick

fit: .venv/installed
	$(BIN)/python -m toolkit fit --task ner --out runs/demo --overwrite
	$(BIN)/python -m toolkit predict runs/demo "Ana Lund left Oslo on Monday."
	$(BIN)/python -m toolkit predict en-ner "hi, this is maria jensen from boston, mail me at mj@example.org" --patterns email

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy toolkit tasks
	$(PYTEST)

quick: .venv/installed-dev
	$(PYTEST) -m "not slow"

# An install also builds the native engine, where there is a C compiler.
.venv/installed: EXTRAS :=
.venv/installed-dev: EXTRAS := [dev]
.venv/installed .venv/installed-dev: pyproject.toml setup.py $(wildcard toolkit/native/*/*.[ch])
	rm -f toolkit/native/*.so
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -e ".$(EXTRAS)"
	touch .venv/installed $@
