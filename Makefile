PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
# mypy and import-linter need the folders in the shape that they install in.
TREE := build/tree

.PHONY: install demo test lint test-ui benchmark

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/okaeri demo

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf $(TREE) && mkdir -p $(TREE) && cp -Rp okaeri $(TREE)/ && cp -Rp app flows models sql tasks $(TREE)/okaeri/
	cd $(TREE) && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../mypy -p okaeri
	cd $(TREE) && ../../$(BIN)/lint-imports --config ../../pyproject.toml --no-cache

test: lint
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile

test-ui: install
	$(BIN)/pytest -q -m ui
