PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
# More workers than cores, since many tests wait. They share compiled code, even where that is off.
PYTEST = PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n $$(($$(getconf _NPROCESSORS_ONLN) * 2)) --dist worksteal

.PHONY: demo test test-long test-agents test-harnesses test-ray bench bench-twins docs lint lint-workflows test-install

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	touch $@

# In a copy, so that every demo starts from the same place. ARGS goes to `saggar run`.
demo: $(READY)
	rm -rf .cache/demo && mkdir -p .cache/demo
	cp examples/shellsort/*.py examples/shellsort/crucible.toml .cache/demo
	$(BIN)/saggar run .cache/demo --tries 40 $(ARGS)

test: $(READY)
	$(PYTEST)

test-long: $(READY)
	$(PYTEST) -m long

test-agents: $(READY)
	sh scripts/test-agents.sh

test-harnesses: $(READY)
	sh scripts/test-harnesses.sh

test-ray: $(READY)
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[ray]'
	sh scripts/offline.sh $(BIN)/pytest -m real tests/real/test_ray.py

bench: $(READY)
	XDG_CACHE_HOME=$(CURDIR)/.cache PATH="$(CURDIR)/.cache/node/bin:$$PATH" \
		sh scripts/offline.sh $(BIN)/python benchmarks/speed.py $(ARGS)

# It fetches the libraries into .cache/twins. ARGS may name cases, as 'idna/*' does.
bench-twins: $(READY)
	$(BIN)/python benchmarks/same_program.py $(ARGS)

docs: $(READY)
	$(BIN)/python scripts/generate_docs.py

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python scripts/generate_docs.py --check

lint-workflows: $(READY)
	rm -rf .cache/initialised && $(BIN)/saggar canary init .cache/initialised > /dev/null
	actionlint .github/workflows/*.yml .cache/initialised/.github/workflows/*.yml examples/*.yml

test-install:
	PYTHON=$(PYTHON) sh scripts/test-install.sh
