PYTHON ?= python3
BIN := .venv/bin
INSTALL = $(BIN)/pip install --quiet --disable-pip-version-check

.PHONY: run demo test test-other-agents lint

run: .venv/.run
	@$(BIN)/sisyphus-tui $(ARGS)

demo: .venv/.run
	@$(BIN)/sisyphus-tui --demo

test: .venv/.dev
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/pytest -q -n auto $(ARGS)

# Those programs call home, so they get a network of their own, which has only loopback.
test-other-agents: .venv/.dev
	PATH="$(CURDIR)/$(BIN):$$PATH" bwrap --dev-bind / / --unshare-net $(BIN)/pytest -q -m other_agents $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml | $(BIN)/pip
	$(INSTALL) --editable .
	@touch $@

.venv/.dev: pyproject.toml | $(BIN)/pip
	$(INSTALL) --editable '.[dev]'
	@touch $@ .venv/.run
