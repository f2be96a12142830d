# Needs only python3 (3.11 or later) and make; everything else goes into .venv and the cache folder.
BIN := .venv/bin
# Disposable hosts need root. sudo would drop this machine's package settings.
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo -H --preserve-env env "PATH=$$PATH:/usr/sbin" PYTHONDONTWRITEBYTECODE=1)
PYTEST := $(BIN)/pytest -n 2 --dist loadgroup --no-loadscope-reorder -p no:cacheprovider --durations 10

.PHONY: install rehearse test quick faults aarch64 bench lint locks docs

install: .venv/installed

.venv/installed: pyproject.toml
	python3 -m venv .venv || { $(AS_ROOT) sh -c 'apt-get update && apt-get install -y python3-venv' && python3 -m venv .venv; }
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

rehearse: install
	$(BIN)/sparkwright rehearse

test: install
	command -v git >/dev/null && command -v gcc >/dev/null && command -v ssh >/dev/null || $(AS_ROOT) sh -c 'apt-get update && apt-get install -y git gcc libc6-dev openssh-client'
	$(AS_ROOT) $(PYTEST) -m 'not faults'

quick: install
	$(BIN)/pytest -q -n 2 --dist loadgroup -m 'not slow'

faults: install
	$(AS_ROOT) $(PYTEST) -m faults

aarch64: install
	$(AS_ROOT) $(BIN)/pytest -v -p no:cacheprovider --durations 4 tests/twin/aarch64/wheels.py

bench: install
	$(AS_ROOT) $(BIN)/python -m benchmarks.rebuild

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Each date keeps a set of wheels: that of the published GB10 figures, or that which was tested here.
# Pillow reads clients' images, and before version 13 a crafted one could corrupt its memory.
locks: install
	$(BIN)/sparkwright lock 0.27.1 --exclude-newer 2026-08-16 --exclude-newer-package pillow=2026-12-28 -i files
	$(BIN)/sparkwright lock 0.35.0 --exclude-newer 2026-12-28 -i files
	$(BIN)/sparkwright lock 0.36.0 --exclude-newer 2026-12-31 -i files
	printf 'uv==0.13.15\nhuggingface-hub==1.27.0\n' | $(BIN)/uv pip compile - --quiet --generate-hashes --no-annotate \
		--no-header --python-version 3.12 --only-binary :all: -o files/locks/tools.txt

docs: install
	$(BIN)/python -m sparkwright.settings.reference >docs/reference/settings.md
