"""A user's controller: finding it by name, building it, and passing on what it asks for."""

import inspect
import math
import sys
import traceback
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from bathypod.base.compiled import bind, kernel
from bathypod.base.errors import BathypodError, ComputationError, InputError
from bathypod.base.files import note_input
from bathypod.base.records import Array, Mask
from bathypod.base.stages import Stage
from bathypod.base.vectors import clamp, copy
from bathypod.devices.bus import (
    BELLOWS,
    MUSCLES,
    POSITIONS,
    TORQUES,
    Bus,
    CommandArrays,
    check_commands,
    command_arrays,
)
from bathypod.devices.signals import CONTROL_PERIOD, Controller, Velocity
from bathypod.robot.description import Robot


class ControllerHost:
    """Its `stages` call a user's controller while the gate is active, and turn the answer into the bus's requests."""

    def __init__(self, robot: Robot, controller: Controller | CommandArrays, bus: Bus) -> None:
        """In place of a controller it takes `CommandArrays`, which their owner fills. It then needs no Python."""
        self._robot, self._bus, self._controller = robot, bus, controller
        is_compiled = isinstance(controller, CommandArrays)
        self.asked = controller if isinstance(controller, CommandArrays) else command_arrays(robot)
        """What the controller gave at the last tick."""
        self.pressures = np.full(len(robot.valve_names), math.nan)
        """The pressures among that, with NaN for the other valves. They are still to be guarded."""
        self._last, self._handed_over = robot.stand.copy(), np.zeros(1, bool)
        self._twist = bus.status["command"][0]
        # The gate keeps motors to their speed limits, but it sees only a muscle's pressures.
        steps = robot.skeleton.joints["velocity"] * (CONTROL_PERIOD if robot.muscles.names else math.inf)
        relay = bind(_relay, self.asked, steps, self._last, self.pressures, self._handed_over, bus)
        self.stages = [*([] if is_compiled else [Stage(bind(_is_active, bus), self._ask)]), Stage(relay)]

    def reset(self) -> None:
        """Forget what was asked. The controller is reset when it is next called."""
        self._last[:], self.pressures[:] = self._robot.stand, math.nan
        self._handed_over[:] = self.asked.given[:] = False

    def _ask(self) -> None:
        controller: Any = self._controller
        forward, sideways, turn = self._twist.tolist()
        try:
            if not self._handed_over[0]:
                controller.reset()
            commands = controller.update(self._bus.sensors.read(), Velocity(forward, turn, sideways))
        except (Exception, SystemExit) as error:  # A user's code can raise anything.
            raise _raised(error) from error
        try:
            check_commands(self._robot, commands)
        except InputError as error:
            code = getattr(inspect.unwrap(controller.update), "__code__", None)
            at = f" at {Path(code.co_filename).name}, line {code.co_firstlineno}" if code else ""
            raise InputError(f"the controller's update{at}: {error}") from None
        self.asked.load(commands)


@kernel
def _is_active(bus: Bus) -> bool:
    return bus.status[0]["active"]


@kernel
def _relay(
    asked: CommandArrays, steps: Array, last: Array, pressures: Array, handed_over: Mask, bus: Bus
) -> bool:
    """Each target moves by at most its step from the `last`. One that is not finite is NaN, which stops the gate."""
    requests, given = bus.requests, asked.given
    handed_over[0] = bus.status[0]["active"]
    for kind in range(len(given)):
        given[kind] &= handed_over[0]
    requests.given[TORQUES] = given[TORQUES]
    if given[TORQUES]:
        copy(asked.torques, requests.torques)
        requests.given[POSITIONS] = given[POSITIONS]
    for joint in range(len(last) if given[POSITIONS] else 0):
        target = asked.positions[joint]
        reached = clamp(target, last[joint] - steps[joint], last[joint] + steps[joint])
        requests.positions[joint] = reached if math.isfinite(target) else math.nan
    copy(requests.positions, last)
    for valve in range(len(pressures)):
        is_given = given[MUSCLES if valve < len(asked.muscle_pressures) else BELLOWS]
        pressures[valve] = asked.pressures[valve] if is_given else math.nan
    return False


def find_plugin(name: str) -> type:
    """Return the class that `module:Class` or `path/file.py:Class` names. The working folder is searched too."""
    source, _, attribute = name.rpartition(":")
    file = Path(source).expanduser()
    is_file = file.suffix == ".py"
    if (folder := str((file.parent if is_file else Path()).resolve())) not in sys.path:
        sys.path.append(folder)
    try:
        module = import_module(file.stem if is_file else source)
        if is_file and Path(module.__file__ or "").resolve() != file.resolve():
            raise ImportError(f"another module is called {file.stem}; rename the file")
        note_input(module.__file__ or "")
        return getattr(module, attribute)
    except (Exception, SystemExit) as error:  # A user's module can raise anything.
        cause = "it calls sys.exit as it is imported" if isinstance(error, SystemExit) else error
        raise InputError(f"controller.plugin: {name} cannot be loaded: {cause}") from error


def build_controller(kind: Any, robot: Robot) -> Controller:
    """Build it with `controller.options`, and with the robot if its first parameter is so named or has no default."""
    options = robot.settings.controller.options
    if not all(callable(getattr(kind, method, None)) for method in ("reset", "update")):
        raise InputError(
            f"the controller {kind.__name__} needs the methods reset() and update(sensors, command)"
        )
    signature = inspect.signature(kind)
    first = next(iter(signature.parameters.values()), None)
    wants_robot = (
        first and first.name not in options and (first.name == "robot" or first.default is first.empty)
    )
    arguments = [robot] if wants_robot else []
    try:
        signature.bind(*arguments, **options)
    except TypeError as error:
        raise InputError(f"controller.options do not suit {kind.__name__}: {error}") from None
    try:
        return kind(*arguments, **options)
    except BathypodError:
        raise
    except (Exception, SystemExit) as error:  # A user's code can raise anything.
        raise _raised(error) from error


def _raised(error: BaseException) -> ComputationError:
    place = traceback.extract_tb(error.__traceback__)[1:2]
    at = "".join(f" at {Path(each.filename).name}, line {each.lineno}" for each in place)
    return ComputationError(f"the controller raised {type(error).__name__}{at}: {error}")
