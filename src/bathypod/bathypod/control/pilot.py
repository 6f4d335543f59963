"""Hosts the robot's controller, ours or a user's, and gives it the operator's command while that counts."""

import inspect
import math
import sys
import traceback
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import numpy as np

from bathypod.base.compiled import bind, kernel
from bathypod.base.errors import BathypodError, ComputationError, InputError
from bathypod.base.files import note_input
from bathypod.base.records import Array, Array3, Records, zeros
from bathypod.base.stages import Stage, run_once
from bathypod.base.vectors import ZERO, Vector, store, vector
from bathypod.control.gait.generator import GaitGenerator
from bathypod.control.navigator import NONE, THERE, Navigator
from bathypod.control.odometry import Odometry
from bathypod.control.posture import PostureFollower
from bathypod.devices.bus import POSITIONS, TORQUES, Bus, build_bus, check_commands
from bathypod.devices.signals import CONTROL_PERIOD, Commands, Controller, Sensors, Velocity
from bathypod.robot.description import Robot

GOAL_PAUSE = 5.0
"""Seconds. A planner repeats itself far more slowly than `cmd_vel` does."""


class Order(TypedDict):
    command: Array3
    age: float
    timeout: float
    lasting: bool  # Whether it is taken to be repeated at every tick.
    halted: bool
    time: float


class PilotReport(NamedTuple):
    doing: str
    shortfalls: dict[str, str]
    """Each way in which our gait is not following its command."""
    warnings: dict[str, str]
    """Each sensor that is set aside, and a goal that was given up."""


class Pilot:
    def __init__(self, robot: Robot, controller: Any = None, bus: Bus | None = None) -> None:
        """A `controller` may also be a class or its name. With none, it takes `controller.plugin` or our gait."""
        settings, self._robot, self._bus = robot.settings, robot, bus or build_bus(robot)
        controller = settings.controller.plugin if controller is None else controller
        controller = find_plugin(controller) if isinstance(controller, str) else controller
        self.controller = build_controller(controller, robot) if isinstance(controller, type) else controller
        """The user's."""
        walks = robot.legs and not settings.fixed_base
        self.gait = (GaitGenerator if walks and self.controller is None else PostureFollower)(
            robot, self._bus
        )
        self.odometry = Odometry(robot, self._bus) if walks else None
        self.navigator, self._order = Navigator(self._bus), zeros(Order)
        self.stages = [
            *(self.odometry.stages if self.odometry else ()),
            Stage(bind(_pass_order, self._order, self._bus)),
            self.navigator.stage,
            *self.gait.stages,
        ]
        if self.controller:
            self.stages.append(Stage(python=lambda: self._ask(self.controller)))
        self.reset()

    def reset(self) -> None:
        """Start again, standing and with no command."""
        self.gait.reset()
        self.navigator.forget()
        if self.odometry:
            self.odometry.reset()
        self._order[0] = ZERO, math.inf, self._robot.settings.gait.command_timeout, False, False, math.nan
        self._handed_over, self._last = False, self._robot.stand
        self._goals_halted, self._goal_at = False, -math.inf
        self.asked = Commands()
        """What the user's controller gave at the last tick. Its pressures are still to be guarded."""

    @property
    def halted(self) -> bool:
        """Whether it is ignoring a command that was already coming when the robot was stopped."""
        return self._order["halted"].item()

    def command(self, velocity: Velocity, lasting: bool = False) -> None:
        """Follow this until it is stale, or for good if it is `lasting`. One that is not finite means stand.

        It takes the place of any goal.
        """
        self.navigator.forget()
        order = self._order[0]
        order["halted"] &= velocity != Velocity() and order["age"] < order["timeout"]
        twist = velocity.forward, velocity.sideways, velocity.turn
        order["command"][:] = twist if math.isfinite(sum(twist)) else 0.0
        order["age"], order["lasting"] = 0.0, lasting

    def go_to(self, points: Array, heading: float = math.nan, speed: float | None = None) -> float:
        """Walk through these (n, 2) points and hold the last. Returns the most seconds that this should take."""
        if not self.odometry:
            raise InputError("the robot does not walk")
        now = self._order["time"].item()
        is_repeated, self._goal_at = now - self._goal_at < GOAL_PAUSE, now
        self._goals_halted &= is_repeated
        if is_repeated and self.gave_up:
            raise InputError(
                f"it has given up, since {self.navigator.gave_up}; pause the goals for {GOAL_PAUSE:g} s"
            )
        if self._goals_halted:
            raise InputError(
                f"goals were already coming while the robot was stopped or not armed; pause them for {GOAL_PAUSE:g} s"
            )
        gait = self.gait if isinstance(self.gait, GaitGenerator) else GaitGenerator(self._robot)
        self._order["command"] = 0.0
        return self.navigator.follow(self._robot, gait, points, heading, speed)

    @property
    def place(self) -> Vector:
        """Its x, y and yaw, by the odometry."""
        estimate = self._bus.estimate[0]
        return float(estimate["position"][0]), float(estimate["position"][1]), float(estimate["yaw"])

    def report(self) -> PilotReport:
        doing = {NONE: "following cmd_vel", THERE: "at its goal"}.get(
            self.navigator.phase, "on its way to a goal"
        )
        doing = doing if self._bus.status[0]["active"] else "waiting for the safety gate"
        warnings = {each.sensor: each.phrase for each in (self.odometry.set_aside() if self.odometry else ())}
        if why := self.navigator.gave_up:
            warnings["goal"] = f"it has given up its goal and stands: {why}"
        return PilotReport(
            doing, self.gait.shortfalls if isinstance(self.gait, GaitGenerator) else {}, warnings
        )

    @property
    def gave_up(self) -> bool:
        """Whether it has given up its last goal, and stands."""
        return bool(self.navigator.gave_up)

    def problems(self) -> list[str]:
        """In sentences, each sensor that it has ever set aside, and why it gave up its goal."""
        navigator, aside = self.navigator, self.odometry.set_aside(ever=True) if self.odometry else []
        found = [f"From {each.time:z.1f} s {each.phrase}." for each in aside]
        if navigator.gave_up:
            found.append(
                f"It gave up its goal at {navigator.gave_up_at:.1f} s, and stood: {navigator.gave_up}."
            )
        return found

    def halt(self) -> None:
        """Stand until a fresh command: one that follows a command of zero, or a pause. So too for goals."""
        self._order["halted"] = self._goals_halted = True
        self.navigator.cancel()

    def retune(self, robot: Robot) -> None:
        """Take this robot's gait settings while it runs."""
        self.gait.retune(robot.settings.gait)
        self._robot, self._order["timeout"] = robot, robot.settings.gait.command_timeout

    def update(self, sensors: Sensors, active: bool = True) -> Commands:
        """The joints' targets or torques. It stands while the safety gate is not `active`."""
        self._bus.sensors.load(sensors)
        self._bus.status["active"] = active
        run_once(self.stages)
        return self._bus.requests.read()

    def _ask(self, controller: Any) -> None:
        robot, requests, status = self._robot, self._bus.requests, self._bus.status[0]
        self.asked, requests.given[TORQUES] = Commands(), False
        if status["active"]:
            forward, sideways, turn = status["command"].tolist()
            command = Velocity(forward, turn, sideways)
            try:
                if not self._handed_over:
                    controller.reset()
                self.asked = controller.update(self._bus.sensors.read(), command)
            except (Exception, SystemExit) as error:  # A user's code can raise anything.
                raise _raised(error) from error
            try:
                check_commands(robot, self.asked)
            except InputError as error:
                code = getattr(inspect.unwrap(controller.update), "__code__", None)
                at = f" at {Path(code.co_filename).name}, line {code.co_firstlineno}" if code else ""
                raise InputError(f"the controller's update{at}: {error}") from None
        positions, torques, self._handed_over = self.asked.positions, self.asked.torques, status["active"]
        if torques is not None:
            requests.torques[:], requests.given[TORQUES] = torques, True
            requests.given[POSITIONS] = positions is not None
        if positions is not None:
            positions = np.asarray(positions, float)
            # The gate keeps motors to their speed limits, but it sees only a muscle's pressures.
            step = CONTROL_PERIOD * robot.skeleton.joints["velocity"] if robot.muscles.names else math.inf
            requests.positions[:] = np.minimum(np.maximum(positions, self._last - step), self._last + step)
            requests.positions[np.isinf(positions)] = math.nan
        self._last = requests.positions.copy()


def find_plugin(name: str) -> type:
    """The class that `module:Class` or `path/file.py:Class` names. The working folder is searched too."""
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
    """It is given `controller.options`, and the robot if it has a parameter of that name or one without a default."""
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


@kernel
def _pass_order(orders: Records[Order], bus: Bus) -> bool:
    order, status, time = orders[0], bus.status[0], bus.sensors.body[0]["time"]
    order["halted"] |= status["stopped"]
    counts = status["active"] and not order["halted"] and order["age"] < order["timeout"]
    store(status["command"], vector(order["command"]) if counts else ZERO)
    if time > order["time"] and not order["lasting"]:
        order["age"] += time - order["time"]
    order["time"] = time
    return False
