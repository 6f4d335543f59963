# make run    walk the default robot, and save its plots under runs/
# make ros    build the ROS 2 workspace (source ROS first)
# make test   check the code and run the tests; with ROS sourced, those of test/ros too
PYTHON ?= $(if $(and $(ROS_DISTRO),$(wildcard /usr/bin/python3)),/usr/bin/python3,python3)
BIN := .venv/bin
SHELL := bash
# These run a rig on the wall clock, whose gate stops if another test takes its core.
WALL_CLOCK := $(patsubst %,test/ros/test_%.py,regulators robot_launch ros2_control stops)
IF_OVERLOADED := -p rerunfailures --reruns 2 --only-rerun OverloadedError -rfR

.PHONY: run venv ros test kernels lint docs benchmark clean

run: .venv/installed-core
	$(BIN)/bathypod walk --out runs/$$(date +%Y%m%d-%H%M%S)

# What the nodes run in. colcon calls this too.
venv: .venv/installed-ros
	@test -n "$(ROS_DISTRO)" || { echo "Source ROS 2 first: source /opt/ros/jazzy/setup.bash"; exit 1; }
	@$(BIN)/python -c "import rclpy.node" || { echo ".venv was not made from ROS's Python: make clean venv"; exit 1; }

ros: venv
	MAKEFLAGS= $(BIN)/python -m colcon build --base-paths src --cmake-args -DPython3_EXECUTABLE=$(abspath $(BIN)/python)
	@echo "Now: source install/setup.bash"

test: .venv/installed-test $(if $(ROS_DISTRO),venv)
	$(MAKE) --jobs 2 kernels lint $(if $(ROS_DISTRO),ros)
	PYTHONPATH= OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal test/core
ifdef ROS_DISTRO
	source install/setup.bash && OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal test/ros $(WALL_CLOCK:%=--ignore=%)
	source install/setup.bash && OPENBLAS_NUM_THREADS=1 $(BIN)/pytest $(WALL_CLOCK) $(IF_OVERLOADED)
else
	@echo "The tests in test/ros did not run, because ROS 2 is not sourced."
endif

# Compiled beside the other checks, since every test would otherwise wait for them.
kernels: .venv/installed-test
	PYTHONPATH= $(BIN)/bathypod walk --duration 0.1 > /dev/null

lint: .venv/installed-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	PYTHONPATH= $(BIN)/mypy
	PYTHONPATH= $(BIN)/lint-imports

docs: .venv/installed-core
	$(BIN)/python tools/settings_page.py > docs/settings.md
	$(BIN)/python tools/sensors_page.py > docs/sensors.md

# nav2.py is left to be run by hand, since it needs Nav2.
benchmark: .venv/installed-benchmark
	for script in $(filter-out %/nav2.py,$(wildcard benchmarks/*.py)); do OPENBLAS_NUM_THREADS=1 $(BIN)/python $$script || exit 1; done

clean:
	rm -rf .venv build install log

$(BIN)/python:
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }
	touch .venv/COLCON_IGNORE

.venv/installed-%: pyproject.toml | $(BIN)/python
	PYTHONPATH= $(BIN)/python -m pip install --quiet --editable ".$(if $(filter-out core,$*),[$*])"
	touch $@
