"""Design, simulate and run muscle-driven robots that walk under water.

    robot = bathypod.load_robot("muscle", ["water.depth=30"])
    print(bathypod.walk(robot, speed=0.2).air_per_metre)

All numbers are in SI units. docs/api.md describes each name.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from bathypod.base.errors import BathypodError, ComputationError, InputError
    from bathypod.control.gait.generator import GaitGenerator
    from bathypod.control.odometry import Motion, Odometry
    from bathypod.devices.signals import Commands, Controller, Imu, Sensors, Velocity
    from bathypod.experiments.bench import BenchResult, bench
    from bathypod.experiments.walk import WalkResult, walk
    from bathypod.robot.description import Robot, load_robot
    from bathypod.sim.drop import DropResult, drop
    from bathypod.sim.series import Series
    from bathypod.sim.simulator import RootState, SavedState, Simulator
    from bathypod.stability.assessment import Assessment, assess_chain

# Each is imported on first use, so that the command and the nodes load only what they need.
_MODULES = {
    "robot.description": ("load_robot", "Robot"),
    "experiments.walk": ("walk", "WalkResult"),
    "experiments.bench": ("bench", "BenchResult"),
    "sim.drop": ("drop", "DropResult"),
    "sim.series": ("Series",),
    "devices.signals": ("Controller", "Sensors", "Imu", "Velocity", "Commands"),
    "control.gait.generator": ("GaitGenerator",),
    "control.odometry": ("Odometry", "Motion"),
    "sim.simulator": ("Simulator", "RootState", "SavedState"),
    "stability.assessment": ("assess_chain", "Assessment"),
    "base.errors": ("BathypodError", "InputError", "ComputationError"),
}
__all__ = [
    "Assessment", "BathypodError", "BenchResult", "Commands", "ComputationError", "Controller", "DropResult",
    "GaitGenerator", "Imu", "InputError", "Motion", "Odometry", "Robot", "RootState", "SavedState", "Sensors",
    "Series", "Simulator", "Velocity", "WalkResult", "assess_chain", "bench", "drop", "load_robot", "walk",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"bathypod.{module}"), name)
    raise AttributeError(f"module 'bathypod' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
