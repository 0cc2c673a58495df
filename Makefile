# Every target sets up what it needs, in .venv and build/. See docs/contributing.md.

PYTHON ?= python3
VENV ?= .venv
PY := $(VENV)/bin/python
STATICCHECK := honnef.co/go/tools/cmd/staticcheck@v0.8.2

.PHONY: build test test-go test-python lint format
.PRECIOUS: $(VENV)/.with-%

build: $(VENV)/.with-demo
	@$(PY) python/tools/binaries.py

test: test-go test-python

test-go:
	go test ./...

test-python: build $(VENV)/.with-test
	$(PY) -m pytest

lint: $(VENV)/.with-lint
	! gofmt -l capi core | grep .
	go vet ./...
	go run $(STATICCHECK) ./...
	$(PY) -m ruff format --check
	$(PY) -m ruff check
	$(PY) -m mypy

format: $(VENV)/.with-lint
	gofmt -w capi core
	$(PY) -m ruff check --fix-only
	$(PY) -m ruff format

$(PY):
	$(PYTHON) -m venv $(VENV)

# An editable install with one extra of pyproject.toml; the stamp saves repeating it.
$(VENV)/.with-%: pyproject.toml | $(PY)
	$(PY) -m pip install --quiet --editable '.[$*]'
	@touch $@
