# Each target installs what it needs into .venv. Only Python 3.11 or later and make are assumed.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
DEMO = build/demo

.PHONY: demo test lint

demo: $(VENV)/installed
	mkdir -p $(DEMO)
	$(BIN)/survforest fit example:pbc --seed 1 -o $(DEMO)/pbc.model
	$(BIN)/survforest predict $(DEMO)/pbc.model example:pbc --times 365,1825 --keep id \
		-o $(DEMO)/predictions.csv
	head -n 6 $(DEMO)/predictions.csv

test: $(VENV)/installed-test
	$(BIN)/python -m pytest -q -n 2 --dist loadfile

lint: $(VENV)/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/installed-%: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
