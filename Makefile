BIN := .venv/bin
# uv finds or downloads the interpreter that .python-version names. If uv is not on PATH, it is installed in .uv.
UV ?= $(or $(shell command -v uv),.uv/bin/uv)

.PHONY: run ui test lint wheel

run: .venv/installed
	$(BIN)/romani run

ui: .venv/installed
	$(BIN)/romani ui

# Many tests start a process, which would otherwise compile the package again under PYTHONDONTWRITEBYTECODE.
test: .venv/installed
	$(BIN)/python -m compileall -q romani_assets
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel: | $(UV)
	UV="$(abspath $(UV))" bash .ci/try-wheel

.venv/installed: pyproject.toml .python-version | $(UV)
	@$(UV) venv --quiet --clear .venv || { echo "Install Python 3.14 from python.org, then run make again."; exit 1; }
	$(UV) pip install --quiet --compile-bytecode --python .venv --editable ".[dev]"
	touch $@

# Outside the checkout, where pyenv ignores .python-version.
.uv/bin/uv:
	cd / && python3 -m venv "$(CURDIR)/.uv"
	.uv/bin/pip install --quiet uv
