PYTHON ?= python3
BIN := .venv/bin

.PHONY: run demo test lint

run: .venv/.run
	@$(BIN)/sisyphus-tui $(ARGS)

demo: .venv/.run
	@$(BIN)/sisyphus-tui --demo

test: .venv/.dev
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/pytest -q -n auto $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@ .venv/.run
