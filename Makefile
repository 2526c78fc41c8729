PYTHON ?= python3
BIN := .venv/bin
# Many containers set this, and then each of the tests' processes would compile its modules again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup run test lint oldest bench

setup: .venv/installed

# The tiny runs compile the rules and the `batch` loop, so that no later run waits for that.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	scratch=$$(mktemp -d) && printf '%s\n' sim batch | xargs -P 2 -I MODE \
		$(BIN)/gossipguard run diabetes --set ticks=100 --mode MODE --out $$scratch/MODE >/dev/null && rm -r $$scratch
	touch $@

run: setup
	$(BIN)/gossipguard demo

# Many tests wait for a fleet or a browser, so there are more workers than a small machine has cores.
test: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=3 --dist=loadfile --no-loadscope-reorder

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The main commands, on the oldest libraries that pyproject.toml admits.
oldest: setup
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/oldest
	$(BIN)/uv pip install --quiet --python .venv/oldest --resolution lowest-direct .
	PATH=$(CURDIR)/.venv/oldest/bin:$$PATH sh -e .ci/main-commands

bench: setup
	$(BIN)/pip install --quiet tvopt
	$(BIN)/python benchmarks/all.py
