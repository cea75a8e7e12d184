PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-shipping lint bench archive

.venv/plugin: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev: .venv/plugin
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

# Two commands exit 1 here, because the example release and the example policy do not fit.
demo: .venv/plugin
	$(BIN)/kubectl-quota usage --snapshot examples/shop.yaml
	$(BIN)/kubectl-quota whatif -f examples/deploy.yaml --snapshot examples/shop.yaml; test $$? = 1
	$(BIN)/kubectl-quota explain deploy/web --snapshot examples/shop.yaml
	$(BIN)/kubectl-quota suggest --snapshot examples/shop.yaml
	$(BIN)/kubectl-quota rightsize --snapshot examples/history.json
	$(BIN)/kubectl-quota usage -A --snapshot examples/shop.yaml
	$(BIN)/kubectl-quota whatif -f examples/limits.yaml -A --only-new --snapshot examples/shop.yaml; test $$? = 1
	$(BIN)/kubectl-quota whatif node/worker-1 --snapshot examples/shop.yaml
	$(BIN)/kubectl-quota capacity --snapshot examples/shop.yaml

test: .venv/dev
	$(BIN)/python -m compileall -q kubectl_quota
	$(BIN)/pytest -n 2 --dist loadfile

# Every installer, and the krew archive. It takes minutes.
test-shipping: .venv/dev
	$(BIN)/pytest -m shipping tests/packaging

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/dev
	$(BIN)/python -m benchmarks $(ARGS)

# URL is the directory from which users will download the archive.
archive: .venv/plugin
	$(BIN)/python packaging/krew.py --url '$(URL)'
