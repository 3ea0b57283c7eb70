PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run test lint presets

run: $(VENV)/.app
	$(BIN)/streamlit run app.py

# Tests that need a missing PyTorch or Chromium are skipped, and listed with the reason.
test: $(VENV)/.test
	$(BIN)/pytest -n 2 $(ARGS)

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

presets: $(VENV)/.app
	$(BIN)/python -m nnviz.learn.trained

$(VENV)/.app: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet -r requirements.txt
	touch $@

$(VENV)/.test $(VENV)/.lint: $(VENV)/.%: $(VENV)/.app
	$(BIN)/pip install --quiet -e ".[$*]"
	touch $@
