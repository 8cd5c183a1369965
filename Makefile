# Each target makes the virtual environment that it needs.
PYTHON ?= python3
SOURCES := pyproject.toml setup.py $(wildcard protos/*.proto xcol/decode/native/*.py)

.PHONY: demo test lint bench docs

demo: .venv/installed
	.venv/bin/xcol convert data/train.xplane.pb -o demo.xcol --overwrite
	.venv/bin/xcol top demo.xcol --limit 8
	.venv/bin/xcol sql demo.xcol "SELECT scope, sum(self_ps) AS self_ps FROM ops GROUP BY 1 ORDER BY 2 DESC"
	.venv/bin/xcol report demo.xcol -o demo.html

test: .venv/installed-dev
	.venv/bin/pytest -n auto --dist loadfile

lint: .venv/installed-dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

bench: .venv/installed-dev .venv-peers/installed
	XCOL_PEERS_PYTHON=$(CURDIR)/.venv-peers/bin/python .venv/bin/pytest benchmarks $(OPTIONS)

docs: .venv/installed
	.venv/bin/python -m xcol.views.reference > docs/views.md

# The pip that comes with Python 3.11 cannot resolve the test dependencies.
.venv/made:
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --upgrade pip
	touch $@

.venv/installed: .venv/made $(SOURCES)
	.venv/bin/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/made $(SOURCES)
	.venv/bin/pip install --quiet --editable '.[s3,dask,test,lint]'
	touch $@ .venv/installed

.venv-peers/installed: benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --requirement $<
	touch $@
