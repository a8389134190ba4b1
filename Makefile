# Everything happens in .venv, which the first command creates. It takes Python 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check --quiet

.PHONY: run test lint format install pins

run: install  ## the API and a worker, at http://127.0.0.1:8000
	@exec $(BIN)/stane serve $(ARGS)

test: .venv/.dev
	$(BIN)/stane compile
	$(BIN)/python -m pytest -n 2 --dist loadgroup $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/.dev
	$(BIN)/ruff check --fix
	$(BIN)/ruff format

install: .venv/.installed

pins:  ## after changing a dependency in pyproject.toml; it takes uv
	uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-annotate \
		--custom-compile-command "make pins" pyproject.toml --output-file requirements.txt

$(BIN)/pip:  # the last thing that venv makes, so a failed attempt is repeated
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("Needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml requirements.txt | $(BIN)/pip
	$(PIP) install --constraint requirements.txt --editable .
	@touch $@

.venv/.dev: pyproject.toml client/pyproject.toml requirements.txt | $(BIN)/pip
	$(PIP) install --constraint requirements.txt --editable '.[dev]' --editable ./client
	@touch $@ .venv/.installed
