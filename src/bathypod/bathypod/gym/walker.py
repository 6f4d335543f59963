"""One robot of an environment: how its episode starts, and the stages of its step."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from bathypod.base.compiled import bind, kernel
from bathypod.base.copying import working_copy
from bathypod.base.errors import InputError, OffMapError
from bathypod.base.records import Array, Indices, Records
from bathypod.base.stages import Stage, repeater, run_once
from bathypod.base.vectors import clamp, quaternion_rotation
from bathypod.devices.bus import POSITIONS, Bus, CommandArrays, SensorArrays
from bathypod.devices.signals import CONTROL_PERIOD
from bathypod.gym.standing import Standing
from bathypod.gym.task import Task
from bathypod.loop.measures import Track, margin_stages
from bathypod.robot.description import Robot
from bathypod.sim.truth import BodyTruth

Values = NDArray[np.float32]

BOUND = 50.0
"""No value of an observation is further from zero."""

_TICKS = 2
_DRAWS = 50
"""A draw can pass a limit, as when its waves would break. So many in a row mean that the ranges are wrong."""
_LEAST_SPEED_ERROR, _TURN_ERROR = 0.05, 0.25
"""The errors that leave 1/e of each reward: the commanded speed or this many m/s, and this many rad/s."""
_TURN_REWARD, _CHANGE_COST = 0.5, 0.05


class Episode(TypedDict):
    """One robot's command, and what came of its last step."""

    forward: float
    turn: float
    reward: float
    speed: float
    min_margin: float
    terminated: bool
    off_map: bool
    change: float  # The mean square of the change in its action.
    time: float  # With the next three: the totals at the start of the step.
    distance: float
    sideways: float
    heading: float


class Policy(NamedTuple):
    """The arrays through which a robot meets the learner."""

    episodes: Records[Episode]
    given: Array
    """The action as it was given."""
    action: Array
    """The last action that was taken, from -1 to 1."""
    observation: Values
    joints: Indices
    """The joints of the legs."""
    stand: Array


def leg_joints(robot: Robot) -> Indices:
    """Return the joints that an action moves."""
    return np.unique([joint for leg in robot.legs for joint in leg.joints])


def observation_size(robot: Robot) -> int:
    """Count the values that `_observe` gives."""
    sensed = 2 * len(robot.stand) + (9 if robot.settings.sensors.velocity else 6)
    return sensed + len(robot.muscles.channel_names) + 2 + len(leg_joints(robot))


class Walker:
    """After `draw` and then `start`, its `stages` take one step, and so does a call to `step`."""

    def __init__(
        self, task: Task, kept: Standing | None, episodes: Records[Episode], given: Array, observation: Values
    ) -> None:
        """It starts each episode from its copy of `kept`, if there is one. The arrays are its rows of the batch's."""
        self._task, self.robot, self._kept = task, task.robot, working_copy(kept, Robot)
        arrays = np.zeros(len(given)), observation, leg_joints(task.robot), task.robot.stand.copy()
        self._policy, self.is_fresh = Policy(episodes, given, *arrays), False
        self.stages: list[Stage] = []

    @property
    def fault(self) -> str:
        """Why the gate has stopped it, or an empty text."""
        return self.standing.loop.gate.fault or ""

    def draw(self, random: np.random.Generator) -> dict[str, Any]:
        """Set up the next episode, and return the settings that were drawn for it."""
        task = self._task
        for left in reversed(range(_DRAWS)):
            try:
                drawn, robot = task.draw(random)
                standing = self._kept or Standing(task.believed(drawn), task.forces)
                if standing.can_move:
                    standing.move(robot, task.forces)
                else:  # It may yet stand with what was drawn.
                    standing = Standing(robot, task.forces)
                break
            except InputError:
                if not left:
                    raise
        self.robot, self.standing, self.is_fresh, policy = robot, standing, True, self._policy
        policy.episodes[:], policy.action[:], policy.stand[:] = 0, 0.0, robot.stand
        policy.episodes["forward"], policy.episodes["turn"] = random.uniform(*task.commands.T)
        self._wire(standing)
        return drawn

    def start(self) -> None:
        """Let it settle in its sea, and observe it."""
        self.standing.settle()
        run_once(self._observing)
        self.is_fresh = False

    def _wire(self, standing: Standing) -> None:
        policy, robot, simulator = self._policy, self.robot, standing.simulator
        bus, body, track = simulator.bus, simulator.truth.body, standing.odometer.track
        margins = np.full(len(robot.chains) if robot.muscles.names else 0, math.inf)
        has_log, ratings = self._task.robot.settings.sensors.velocity, robot.muscles.max_pressures
        self._observing = [*simulator.sensing(), Stage(bind(_observe, policy, bus.sensors, has_log, ratings))]
        tick = [
            Stage(compiled, python and partial(self._on_the_map, python))
            for compiled, python in standing.loop.stages()
        ]
        self.stages = [
            Stage(bind(_act, policy, float(self._task.reach), standing.asked, body, track)),
            *tick * _TICKS,
            *(margin_stages(simulator, margins) if len(margins) else ()),
            Stage(bind(_judge, policy.episodes, bus, body, track, margins)),
            *self._observing,
        ]
        self.step = repeater(self.stages)

    def _on_the_map(self, function: Callable[[], object]) -> None:
        """Call a function. The edge of the map ends only this robot's episode."""
        try:
            function()
        except OffMapError:
            self._policy.episodes["off_map"] = True


@kernel
def _act(
    policy: Policy, reach: float, asked: CommandArrays, bodies: Records[BodyTruth], tracks: Records[Track]
) -> bool:
    """Set the targets, and note where the step starts."""
    episode, body, track = policy.episodes[0], bodies[0], tracks[0]
    episode["change"], asked.given[POSITIONS] = 0.0, True
    for index, joint in enumerate(policy.joints):
        action = clamp(policy.given[index], -1.0, 1.0)
        episode["change"] += (action - policy.action[index]) ** 2 / len(policy.joints)
        policy.action[index], asked.positions[joint] = action, policy.stand[joint] + reach * action
    episode["time"], episode["heading"] = body["time"], body["rpy"][2]
    episode["distance"], episode["sideways"] = track["distance"], track["sideways"]
    return False


@kernel
def _judge(
    episodes: Records[Episode], bus: Bus, bodies: Records[BodyTruth], tracks: Records[Track], margins: Array
) -> bool:
    """Find the reward from the true motion over the step, and whether the episode is over."""
    episode, body, track = episodes[0], bodies[0], tracks[0]
    duration = max(body["time"] - episode["time"], CONTROL_PERIOD)  # Time stands still off the map.
    speed = episode["speed"] = (track["distance"] - episode["distance"]) / duration
    sideways = (track["sideways"] - episode["sideways"]) / duration
    turn = (body["rpy"][2] - episode["heading"]) / duration
    allowed = max(abs(episode["forward"]), _LEAST_SPEED_ERROR)
    missed = math.hypot(speed - episode["forward"], sideways) / allowed
    episode["reward"] = (
        math.exp(-(missed**2))
        + _TURN_REWARD * math.exp(-(((turn - episode["turn"]) / _TURN_ERROR) ** 2))
        - _CHANGE_COST * episode["change"]
    )
    episode["min_margin"] = math.inf
    for margin in margins:
        episode["min_margin"] = min(episode["min_margin"], margin)
    episode["terminated"] = track["fell_at"] > 0 or episode["off_map"] or not bus.status[0]["active"]
    return False


@kernel
def _observe(policy: Policy, sensors: SensorArrays, has_log: bool, ratings: Array) -> bool:
    """Fill the observation, in the order that `WalkEnv` describes."""
    out, body, episode, at = policy.observation, sensors.body[0], policy.episodes[0], 0
    for joint, angle in enumerate(sensors.positions):
        at = _put(out, at, (angle - policy.stand[joint],))
    x, y, z, w = body["orientation"]
    at = _put(out, at, sensors.velocities)
    at = _put(out, at, quaternion_rotation(x, y, z, w)[2])
    at = _put(out, at, body["angular_velocity"])
    at = _put(out, at, body["velocity"]) if has_log else at
    for channel, rating in enumerate(ratings):
        at = _put(out, at, (sensors.pressures[channel] / rating,))
    at = _put(out, at, (episode["forward"], episode["turn"]))
    _put(out, at, policy.action)
    return False


@kernel
def _put(out: Values, at: int, values: Any) -> int:
    """Write the values from this place on, and return the next. A sensor that has fallen silent reads zero."""
    for index, value in enumerate(values):
        out[at + index] = 0.0 if math.isnan(value) else clamp(value, -BOUND, BOUND)
    return at + len(values)
