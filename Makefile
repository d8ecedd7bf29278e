# Each target sets up what it needs in .venv, and recompiles when a kernel has changed.
PYTHON ?= python3
BIN := .venv/bin
BUILT := .venv/.built
KERNELS := $(shell find src -name '*.pyx' -o -name '*.pxd' -o -name '*.h')

.PHONY: run test lint bench clean

run: $(BUILT)
	$(BIN)/powerzoo run battery_arbitrage

test: $(BUILT) .venv/.extra-test
	$(BIN)/pytest -q $(ARGS)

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
