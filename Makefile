# Every target sets up what it needs, given Go, a C compiler and Python. See docs/contributing.md.

PYTHON ?= python3
VENV ?= .venv
PY := $(VENV)/bin/python
GO_PACKAGES := ./core/... ./capi/...
BENCHMARKS ?= $(sort $(wildcard python/bench/[!_]*.py))
ROUNDS ?= 200
SEED ?= 1
FUZZ ?= .
FUZZ_TIME ?= 10m
TWO_HOST_TESTS := two_hosts pipeline job_endings operand_faults

STATICCHECK := honnef.co/go/tools/cmd/staticcheck@v0.8.2
# zig's C compiler links against an old glibc on any host, which the manylinux tag requires.
WHEEL_CC := '$(abspath $(PY))' -m ziglang cc -target $(shell uname -m)-linux-gnu.2.17

.PHONY: demo test test-go test-python test-slurm test-two-hosts crash fuzz bench notebook
.PHONY: build lint format api wheel clean tools mpi
.PRECIOUS: $(VENV)/.with-%
.NOTPARALLEL:

demo: $(VENV)/.with-demo build mpi
	$(PY) -m rankwise._launch 2 python/examples/flights.py --output build/flights.nc

test: test-go test-python

test-go: $(VENV)/.with-test mpi
	go test -trimpath $(GO_PACKAGES)

test-python: $(VENV)/.with-test build mpi
	$(PY) -m pytest

test-slurm: $(VENV)/.with-test build mpi
	bash python/tools/with_slurm.sh $(PY) -m pytest python/tests/test_slurm.py

test-two-hosts: $(VENV)/.with-test build mpi
	bash python/tools/with_two_hosts.sh $(PY) -m pytest $(TWO_HOST_TESTS:%=python/tests/test_%.py)

crash: $(VENV)/.with-test build mpi
	$(PY) python/tests/crash_rounds.py $(ROUNDS) $(SEED)

# `go test` fuzzes one target at a time, and would spend up to a minute on shrinking each new input.
fuzz: | tools
	grep -ro --include='*_test.go' '^func Fuzz[A-Za-z]*' core | grep -E '$(FUZZ)' | \
		sed -E 's|(.*)/.*:func (.*)|./\1 -fuzz=^\2$$|' | \
		xargs -t -L 1 go test -trimpath -run=- -fuzztime=$(FUZZ_TIME) -fuzzminimizetime=1s

bench: $(VENV)/.with-test build mpi
	@failed=; for program in $(BENCHMARKS); do \
		echo "== $$program"; $(PY) $$program || failed="$$failed $$program"; \
	done; test -z "$$failed" || { echo "Failed:$$failed"; false; }

notebook: $(VENV)/.with-notebook build mpi
	$(PY) python/tools/run_notebook.py python/examples/flights.ipynb build/flights.ipynb

build: $(VENV)/.with-demo
	@$(PY) python/tools/binaries.py

# With -trimpath, vet would look for cgo sources in whichever checkout first filled the build cache.
lint: $(VENV)/.with-lint
	! gofmt -l capi core | grep .
	go vet $(GO_PACKAGES)
	go run $(STATICCHECK) $(GO_PACKAGES)
	$(PY) -m ruff format --check
	$(PY) -m ruff check
	$(PY) -m mypy

format: $(VENV)/.with-lint
	gofmt -w capi core
	$(PY) -m ruff check --fix-only
	$(PY) -m ruff format

api: $(VENV)/.with-test
	$(PY) python/tools/api_reference.py >docs/api.md

# `build` makes the wheel from the sdist, which proves the sdist complete.
wheel: $(VENV)/.with-package
	rm -rf dist build/wheel
	CC="$(WHEEL_CC)" $(PY) -m build --outdir build/wheel
	PATH='$(abspath $(VENV))/bin':"$$PATH" $(PY) -m auditwheel repair -w dist build/wheel/*.whl
	mv build/wheel/*.tar.gz dist

clean:
	rm -rf build dist python/pkg/rankwise/*.so

tools:
	@command -v $(PYTHON) >/dev/null || { echo "Building rankwise needs Python 3.11 or later."; false; }
	@$(PYTHON) python/tools/binaries.py --check

mpi: | $(VENV)/bin/pip
	@sh python/tools/provide_mpi.sh $(VENV)

$(VENV)/bin/pip: | tools
	$(PYTHON) -m venv $(VENV)

# An editable install with an extra of pyproject.toml; the stamps save repeating it.
$(VENV)/.with-%: pyproject.toml | $(VENV)/bin/pip
	@echo "Installing rankwise[$*] in $(VENV); the first time takes a few minutes."
	@$(PY) -m pip install --quiet --editable '.[demo,$*]'
	@touch $@ $(VENV)/.with-demo
