VENV ?= .venv
BIN = $(VENV)/bin
PREFIXLINT = $(abspath $(BIN))/prefixlint

.PHONY: demo test frameworks browser lint docs benchmark snapshot

demo: $(VENV)/.demo
	rm -rf build/demo && mkdir -p build && cp -R corpus/demo build/demo && touch build/demo/prefixlint.toml
	cd build/demo && ! $(PREFIXLINT) check
	cd build/demo && $(PREFIXLINT) check --fix --unsafe-fixes
	cd build/demo && $(PREFIXLINT) run --offline --call-tool '*' -- $(abspath $(BIN))/python main.py < questions.txt
	@# A layered program has no fix at the cause, and gets the guard.
	rm -rf build/layered && cp -R corpus/layered build/layered && touch build/layered/prefixlint.toml
	cd build/layered && ! $(PREFIXLINT) check --format concise
	cd build/layered && $(PREFIXLINT) check --fix --unsafe-fixes --format concise
	cd build/layered && $(PREFIXLINT) run --offline --call-tool '*' -- $(abspath $(BIN))/python main.py < ../demo/questions.txt

test: $(VENV)/.tools
	$(BIN)/python -m pytest -q -n auto --dist worksteal

frameworks: $(VENV)/.product
	$(BIN)/python -m pip install --quiet -e '.[frameworks]'
	$(BIN)/python -m pytest -q -n auto -m frameworks

browser: $(VENV)/.product
	$(BIN)/python -m pip install --quiet -e '.[browser]'
	$(BIN)/python -m pytest -q -m browser

lint: $(VENV)/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict

docs: $(VENV)/.product
	$(BIN)/python -c "from prefixlint.checks.explanations import reference; print(reference(), end='')" > docs/rules.md

benchmark: $(VENV)/.product
	$(BIN)/python -m pip install --quiet -e '.[benchmark]'
	$(BIN)/python benchmarks/speed.py

snapshot: $(VENV)/.product
	$(BIN)/python -m pip install --quiet -e '.[benchmark]'
	$(BIN)/python benchmarks/snapshot.py

$(VENV)/.product: pyproject.toml
	python3 -m venv $(VENV)
	$(BIN)/python -m pip install --quiet -e .
	touch $@

$(VENV)/.demo: $(VENV)/.product
	$(BIN)/python -m pip install --quiet 'anthropic>=2.25'
	touch $@

$(VENV)/.tools: $(VENV)/.product
	$(BIN)/python -m pip install --quiet -e '.[test,lint]'
	touch $@
