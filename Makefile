# Each target sets up what it needs in .venv, and recompiles when a kernel has changed.
PYTHON ?= python3
BIN := .venv/bin
BUILT := .venv/.built
FRAMEWORKS := build/frameworks
LOWEST := build/lowest
KERNELS := $(shell find src -name '*.pyx' -o -name '*.pxd' -o -name '*.h')

.PHONY: run test test-checked test-frameworks test-lowest lint bench clean

run: $(BUILT)
	$(BIN)/powerzoo run battery_arbitrage

test: $(BUILT) .venv/.extra-test
	$(BIN)/pytest -q -n 2 --ignore=tests/frameworks $(ARGS)

# The tests on a build that checks every index and has no SIMD, and then both builds' numbers.
test-checked: $(BUILT) .venv/.extra-test
	POWERZOO_CHECKED=1 $(BIN)/pip install --quiet --disable-pip-version-check --no-deps --upgrade \
		--target build/checked .
	PYTHONPATH=$(CURDIR)/build/checked $(BIN)/pytest -q -m "not long" \
		--ignore=tests/frameworks $(ARGS)
	$(BIN)/python tools/smoke_test.py > build/numbers.txt
	PYTHONPATH=build/checked $(BIN)/python tools/smoke_test.py | diff build/numbers.txt -

# SB3 and RLlib, in a second environment since RLlib pins Gymnasium. It uses the kernels in src/.
test-frameworks: $(BUILT) $(FRAMEWORKS)/.installed
	PYTHONPATH=$(CURDIR)/src OMP_NUM_THREADS=1 $(FRAMEWORKS)/bin/pytest -q tests/frameworks \
		tests/powerzoo/test_task_suite.py -k "not constraints_bind" $(ARGS)

# The tests with each dependency at its lower bound. It too uses the kernels in src/.
test-lowest: $(BUILT) $(LOWEST)/.installed
	PYTHONPATH=$(CURDIR)/src $(LOWEST)/bin/pytest -q --ignore=tests/frameworks $(ARGS)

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

$(LOWEST)/.installed: pyproject.toml tools/lower_bounds.py
	$(PYTHON) -m venv --clear $(LOWEST)
	$(PYTHON) tools/lower_bounds.py test mujoco > $(LOWEST)/pins.txt
	$(LOWEST)/bin/pip install --quiet --disable-pip-version-check -r $(LOWEST)/pins.txt
	@touch $@

# Torch comes first and pinned, so that nothing after it asks for another build.
$(FRAMEWORKS)/.installed: pyproject.toml | $(BUILT)
	$(PYTHON) -m venv $(FRAMEWORKS)
	$(FRAMEWORKS)/bin/pip install --quiet --disable-pip-version-check --no-compile torch==2.13.0
	$(FRAMEWORKS)/bin/pip install --quiet --disable-pip-version-check --no-compile \
		gymnasium==1.2.2 stable-baselines3 'ray[rllib]' highspy hypothesis matplotlib pandas \
		pettingzoo pyarrow pytest PyYAML scipy supersuit torchrl tqdm array-api-compat
	@touch $@
