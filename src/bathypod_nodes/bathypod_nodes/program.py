"""Starts each program of this package, by the name under which it was called."""

import gc
import os
import signal
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
PARENT = os.getppid()
"""It is taken before the slow imports, during which it could die."""
_NICENESS = -10

_CONTROLLERS = {
    "gait_generator": "gait_generator:GaitNode",
    "muscle_controller": "muscle_controller:MuscleControllerNode",
    "stability_monitor": "stability_monitor:StabilityMonitorNode",
    "bellows_estimator": "bellows_estimator:BellowsEstimatorNode",
}
"""`controllers NODE...` runs these in one process, which spares a small computer. The gate has to outlive them."""
NODES = _CONTROLLERS | {
    "safety_gate": "safety_gate:SafetyGateNode",
    "simulator": "simulator:SimulatorNode",
    "array_regulators": "regulators:ArrayRegulators",
    "modbus_regulators": "modbus_regulators:ModbusRegulators",
    "serial_boards": "serial_boards:SerialBoardsNode",
    "ros2_control": "ros2_control:Ros2ControlNode",
    "markers": "markers:MarkerNode",
    "recorder": "recorder:RecorderNode",
    "replay": "replay:ReplayNode",
}
_PLANS = ("launch_plan", "replay_plan")


def prepare_for_ticks() -> None:
    """Keep other programs and Python's garbage collector from delaying this one."""
    gc.freeze()  # A full collection would otherwise walk every object of every library.
    take_priority(os.getpid())


def take_priority(process: int) -> None:
    """Raise the priority of all its threads, if the system allows that."""
    for thread in Path(f"/proc/{process}/task").iterdir():
        with suppress(PermissionError, ProcessLookupError):
            niceness = min(_NICENESS, os.getpriority(os.PRIO_PROCESS, int(thread.name)))
            os.setpriority(os.PRIO_PROCESS, int(thread.name), niceness)


def main() -> None:
    """Imports take seconds. Until a node takes over the signal, Ctrl-C has nothing to finish and just ends it."""
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: os._exit(0))
    # On matrices this small, more threads only wait for each other.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if (program := Path(sys.argv[0]).name) in _PLANS:
        _load(f"plans:{program}")(*sys.argv[1:])
        return
    names = [program]
    if program == "controllers":
        names = import_module("rclpy.utilities").remove_ros_args(sys.argv)[1:]
        if not names or set(names) - set(_CONTROLLERS):
            sys.exit(f"error: name one or more of {', '.join(_CONTROLLERS)}")
        names = [name for name in _CONTROLLERS if name in names]  # Each takes its turn after those it needs.
    _load("executor:run")(*(_load(NODES[name]) for name in names))


def _load(path: str) -> Any:
    """Import only what this program needs, without looking for garbage among the many objects that this makes."""
    gc.disable()
    found = resolve_name(f"bathypod_nodes.{path}")
    gc.freeze()
    gc.enable()
    return found
