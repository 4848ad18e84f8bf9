# Each target sets up what it needs in .venv. Only Python 3.11+ and make have to be there already.
PYTHON ?= python3
WORKERS ?= 3
BIN := .venv/bin

.PHONY: demo test quick kernels lint kafka mqtt benchmark

demo: .venv/has-plot
	$(BIN)/streamgl demo --report demo.html

test: kernels
	$(BIN)/pytest -n $(WORKERS)

quick: kernels
	$(BIN)/pytest -n $(WORKERS) -m "not slow"

kernels: .venv/has-test
	$(BIN)/python -m tests.support.kernels

# Mypy and import-linter cannot follow connectors/ and simulations/ into the package, so they check the wheel.
lint: .venv/has-test .venv/has-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	rm -rf build
	$(BIN)/pip install --quiet --no-deps --no-compile --target build/installed .
	cd build/installed && ../../$(BIN)/mypy --config-file ../../pyproject.toml -p streamgl
	cd build/installed && ../../$(BIN)/lint-imports --config ../../pyproject.toml --no-cache

kafka: .venv/has-test
	$(BIN)/python -m tests.kafka.broker

mqtt: .venv/has-test
	$(BIN)/python -m tests.mqtt.broker

benchmark: .venv/has-test
	$(BIN)/pip install --quiet --no-deps graph-structure-learning
	$(BIN)/python -m benchmarks.speed

# One extra, or several with commas between.
.venv/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	for extra in $$(echo $* | tr , ' '); do touch .venv/has-$$extra; done

$(BIN)/pip:
	$(PYTHON) -m venv .venv
