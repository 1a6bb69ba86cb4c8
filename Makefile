PYTHON ?= python3.15
export PATH := $(CURDIR)/.venv/bin:$(PATH):$(CURDIR)/.tools/bin

.PHONY: demo test test-servers lint soak bench server

demo: .venv/installed server
	.venv/bin/coord demo

test: .venv/installed-dev server
	.venv/bin/pytest -n 3 --dist worksteal $(ARGS)

# The suite on current Redis and on Valkey, from conda-forge.
test-servers: .venv/installed-dev
	for name in redis-server valkey-server; do \
	  [ -d .tools/servers/$$name ] || micromamba create -q -y -p "$(CURDIR)/.tools/servers/$$name" -c conda-forge $$name; \
	  COORD_REDIS_SERVER="$(CURDIR)/.tools/servers/$$name/bin/$$name" $(MAKE) test || exit 1; \
	done

lint: .venv/installed-dev
	@scripts/need luacheck lua-check luacheck -
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy --strict coord
	.venv/bin/lint-imports
	luacheck -q lua

soak: .venv/installed-dev server
	.venv/bin/python -m tests.faults.soak $(ARGS)

bench: server
	PYTHON=$(PYTHON) bench/install
	.tools/bench/main/bin/python -m bench $(ARGS)

server:
	@scripts/need redis-server,valkey-server redis-server redis redis-server

.venv/installed: pyproject.toml
	[ -x .venv/bin/python ] || $(PYTHON) -m venv .venv
	.venv/bin/python -m pip install -q -e .
	touch $@

.venv/installed-%: .venv/installed
	.venv/bin/python -m pip install -q -e '.[$*]'
	touch $@
