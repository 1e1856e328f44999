PYTHON ?= python3
BIN := .venv/bin

.PHONY: install outside demo test lint proofs benchmarks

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
.venv/kernels: $(wildcard sim/*.py sim/tasks/*.py sim/vision/painter.py policies/alone.py policies/memory.py) | .venv/installed
	find sim policies -name '*.nb[ic]' -delete
	$(BIN)/python -m sealegs.warm_up
	touch $@

# Two of ros2_control's interfaces have no wheels, so the tests have the least of each built against those there are.
.venv/interfaces.built: $(wildcard tests/interfaces/*/*/*) | .venv/installed
	test ! -d .venv/share/rosidl_default_generators || for name in control_msgs controller_manager_msgs; do \
		export AMENT_PREFIX_PATH='$(CURDIR)/.venv'; \
		$(BIN)/cmake -S tests/interfaces -B .venv/build/$$name --log-level=WARNING -DPACKAGE=$$name \
			-DCMAKE_PREFIX_PATH='$(CURDIR)/.venv' -DCMAKE_INSTALL_PREFIX='$(CURDIR)/.venv/interfaces' \
			-DPython3_EXECUTABLE='$(CURDIR)/$(BIN)/python' >/dev/null \
		&& $(BIN)/cmake --build .venv/build/$$name --parallel 2 --target install >/dev/null || exit 1; \
	done
	touch $@

# Meta-World pins an older MuJoCo, but runs on ours. Without these two, their tests skip.
outside: .venv/outside

.venv/outside: .venv/installed
	$(BIN)/pip install --constraint constraints.txt --no-deps metaworld imageio
	$(BIN)/pip install --constraint constraints.txt --editable '.[envpool]'
	touch $@

demo: install
	$(BIN)/sealegs demo

# The tests that run in real time mostly wait, so more of them share the cores; but not with those that compute.
test: install .venv/interfaces.built
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m 'not real_time'
	$(BIN)/pytest --numprocesses 5 --dist loadscope --no-loadscope-reorder -m real_time

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# One of them: make proofs NAME=adr
proofs: install
	$(BIN)/python -m benchmarks.proofs $(NAME)

# With the makers' arms: make benchmarks ARMS='--ur5e FILE --so101 FILE'
benchmarks: install outside
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.peers
	$(BIN)/python -m benchmarks.slide
	$(BIN)/python -m benchmarks.bridge
	$(BIN)/python -m benchmarks.plain_maml
	$(BIN)/python -m benchmarks.gradient
	$(BIN)/python -m benchmarks.field
	$(BIN)/python -m benchmarks.outside
	$(BIN)/python -m benchmarks.curricula
	$(BIN)/python -m benchmarks.calibration
	MUJOCO_GL=osmesa $(BIN)/python -m benchmarks.cameras
	$(BIN)/python -m benchmarks.tasks $(ARMS)
