PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
TRAINERS := torchrl tianshou supersuit rllib
KERNEL_TESTS := jit solvers tabular trees games policies simulation analysis envs playthroughs agents/learning agents/coordination

.PHONY: demo quick test lint wheel trainers oldest bounds fuzz soak speed docs playthroughs

demo: .venv/.sb3
	$(BIN)/fasp demo

quick: .venv/.dev
	$(BIN)/pytest -q -n 2 -m "not slow"

test: .venv/.dev
	$(BIN)/pytest -q -n 2

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel: .venv/.dev
	.ci/check-wheel

trainers: $(TRAINERS:%=.venv-%/.ready)
	for name in $(TRAINERS); do .venv-$$name/bin/python examples/trainers/with_$$name.py || exit 1; done

# Old libraries warn about each other.
oldest:
	$(PYTHON) -m venv .venv-oldest
	.venv-oldest/bin/pip install -q -c constraints-oldest.txt -e '.[dev]'
	NUMBA_CACHE_DIR=.venv-oldest/kernels .venv-oldest/bin/pytest -q -n 2 -W ignore::DeprecationWarning

# Most of its time is compilation, so that is optimised less.
bounds: .venv/.dev
	NUMBA_BOUNDSCHECK=1 NUMBA_OPT=1 NUMBA_CACHE_DIR=.venv/checked-kernels $(BIN)/pytest -q -n 2 -m "not slow" \
		$(KERNEL_TESTS:%=tests/%)

fuzz soak: .venv/.dev
	$(BIN)/python benchmarks/$@.py

speed: .venv/.dev .venv/.peers
	$(BIN)/python benchmarks/speed.py --write

docs: .venv/.dev
	$(BIN)/python docs/generate.py

playthroughs: .venv/.dev
	$(BIN)/python tests/playthroughs/record.py

.PRECIOUS: .venv/.%
.venv/.%: pyproject.toml constraints.txt
	test -d .venv || $(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e '.[$*]'
	touch $@

# Trainers pin conflicting versions, so each has an environment of its own.
.venv-%/.ready: examples/trainers/%.txt pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q -r $< -e .
	touch $@
