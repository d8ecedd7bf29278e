# Each target sets up what it needs in .venv, and recompiles when a kernel has changed.
PYTHON ?= python3
BIN := .venv/bin
BUILT := .venv/.built
KERNELS := $(shell find src -name '*.pyx' -o -name '*.pxd' -o -name '*.h')

.PHONY: run test test-checked lint bench clean

run: $(BUILT)
	$(BIN)/powerzoo run battery_arbitrage

test: $(BUILT) .venv/.extra-test
	$(BIN)/pytest -q $(ARGS)

# The tests on a build that checks every index and has no SIMD, and then both builds' numbers.
test-checked: $(BUILT) .venv/.extra-test
	POWERZOO_CHECKED=1 $(BIN)/pip install --quiet --disable-pip-version-check --no-deps --upgrade \
		--target build/checked .
	PYTHONPATH=$(CURDIR)/build/checked $(BIN)/pytest -q -m "not long" $(ARGS)
	$(BIN)/python tools/smoke_test.py > build/numbers.txt
	PYTHONPATH=build/checked $(BIN)/python tools/smoke_test.py | diff build/numbers.txt -

lint: $(BUILT) .venv/.extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(BIN):$$PATH" cython-lint $(filter-out %.h,$(KERNELS))
	$(BIN)/mypy
	$(BIN)/lint-imports

# SAVE=file.json keeps the run; COMPARE=file.json fails on a ratio that has got worse since.
bench: $(BUILT) .venv/.extra-bench
	$(BIN)/pytest -q benchmarks --benchmark-quiet $(ARGS) \
		$(if $(SAVE),--benchmark-json=$(SAVE)) $(if $(COMPARE),--compare-ratios=$(COMPARE))

clean:
	rm -rf .venv build dist src/*.egg-info
	find src -name '*.so' -delete

$(BIN)/pip:
	$(PYTHON) -m venv .venv

$(BUILT): pyproject.toml setup.py $(KERNELS) | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

# Asking for the installed package's extra by name adds its tools without compiling again.
.venv/.extra-%: pyproject.toml | $(BUILT)
	$(BIN)/pip install --quiet --disable-pip-version-check 'powerzoo[$*]'
	@touch $@
