PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint proofs benchmarks

install: .venv/installed .venv/kernels

# The ROS 2 wheels are for machines without a ROS 2 of their own. Without either, the demo runs in process.
.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -c 'import rclpy, sys; sys.exit(rclpy.__file__.startswith(sys.prefix))' 2>/dev/null \
		|| $(BIN)/pip install --constraint constraints.txt --editable '.[dev,ros,ros-dev]' \
		|| echo 'The ROS 2 wheels could not be installed.'
	touch $@

# Numba notices a change to a kernel's own file, but not to the files that it draws on.
# Compiling them here spares the first command the wait.
.venv/kernels: $(wildcard sim/*.py sim/tasks/*.py) | .venv/installed
	find sim -name '*.nb[ic]' -delete
	$(BIN)/python -m sim.warm_up
	touch $@

demo: install
	$(BIN)/sealegs demo

# The tests that run in real time mostly wait, so more of them share the cores; but not with those that compute.
test: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m 'not real_time'
	$(BIN)/pytest --numprocesses 4 --dist loadscope -m real_time

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# One of them: make proofs NAME=adr
proofs: install
	$(BIN)/python -m benchmarks.proofs $(NAME)

# With the makers' arms: make benchmarks ARMS='--ur5e FILE --so101 FILE'
benchmarks: install
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.slide
	$(BIN)/python -m benchmarks.tasks $(ARMS)
