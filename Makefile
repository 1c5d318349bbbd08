# CVXPY needs OSQP and QDLDL, which have no wheels for a later Python yet.
PYTHON ?= python$(shell cat .python-version)
# RecTools needs NumPy 1, which has none after Python 3.12.
PEERS_PYTHON ?= python3.12
BIN := .venv/bin
INSTALLED := .venv/installed

# The benchmarks' logs, and a script that scores them independently, if there is one.
LOGS ?= ../shared/data
JUDGE ?= $(wildcard $(LOGS)/../judge.py)
PEERS := .venv-peers
MOTO := .venv-moto
EARLIER := .venv-earlier
EARLIER_COMMIT := fbe0bed
# Options for benchmarks.quality and benchmarks.speed, such as `--seeds 1`.
QUALITY ?= --peers $(PEERS)/bin/python
SPEED ?=

# The tests start many processes, and each would compile the whole package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test lint test-ui test-services test-package docs benchmark benchmark-quality benchmark-speed benchmark-scale

install: $(INSTALLED)

.venv/pyvenv.cfg: .python-version
	$(PYTHON) -m venv --clear .venv

$(INSTALLED): .venv/pyvenv.cfg pyproject.toml constraints.txt
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/okaeri demo

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p okaeri
	$(BIN)/lint-imports --no-cache

test: lint
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile

test-ui: install
	$(BIN)/pytest -q -m ui

test-services: install $(MOTO)/installed
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[s3,postgres]'
	ls /usr/lib/postgresql/*/bin/initdb || { apt-get update && apt-get install --yes postgresql; }
	PATH="$$PATH:$(CURDIR)/$(MOTO)/bin" $(BIN)/pytest -q -m services

test-package:
	PYTHON=$(PYTHON) tests/package.sh

docs: install
	$(BIN)/python -m okaeri.settings.manual > docs/settings.md

benchmark: benchmark-quality benchmark-speed benchmark-scale

benchmark-quality: install $(PEERS)/installed
	$(BIN)/python -m benchmarks.known_figures $(LOGS)
	$(BIN)/python -m benchmarks.quality $(LOGS) $(QUALITY) $(if $(JUDGE),--judge $(JUDGE))

benchmark-speed: install $(PEERS)/installed $(EARLIER)/installed
	$(BIN)/python -m benchmarks.speed $(LOGS) --peers $(PEERS)/bin/python $(SPEED)
	$(BIN)/python -m benchmarks.http_placements $(LOGS) --beside $(EARLIER)/bin/okaeri

benchmark-scale: install $(EARLIER)/installed
	$(BIN)/python -m benchmarks.scale 1e6 1e7 --beside $(EARLIER)/bin/okaeri
	$(BIN)/python -m benchmarks.scale 1e7 --goal window
	$(BIN)/python -m benchmarks.scale 1 10 --first-only --log $(LOGS)/retail --goal window --under-load
	$(BIN)/python -m benchmarks.scale 1 10 --first-only --log $(LOGS)/grocery --goal window
	$(BIN)/python -m benchmarks.scale 1 10 --first-only --log $(LOGS)/news

# Release 0.1.0, which the timings are compared with.
$(EARLIER)/installed:
	$(PYTHON) -m venv $(EARLIER)
	git show $(EARLIER_COMMIT):constraints.txt > $(EARLIER)/constraints.txt
	$(EARLIER)/bin/python -m pip install --quiet --constraint $(EARLIER)/constraints.txt \
		'git+file://$(CURDIR)@$(EARLIER_COMMIT)'
	touch $@

$(PEERS)/installed: benchmarks/peers/requirements.txt
	$(PEERS_PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/python -m pip install --quiet --requirement $<
	@# RecTools brings a fork of implicit, which installs over the original.
	$(PEERS)/bin/python -m pip install --quiet --force-reinstall --no-deps $$(grep ^implicit $<)
	touch $@

# moto brings boto3, whose absence one test needs, so it has an environment of its own.
$(MOTO)/installed:
	$(PYTHON) -m venv $(MOTO)
	$(MOTO)/bin/python -m pip install --quiet 'moto[s3]==5.2.7' flask flask-cors
	touch $@
