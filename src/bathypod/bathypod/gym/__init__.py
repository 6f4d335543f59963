"""`bathypod/Walk-v0`, for Gymnasium. Importing this module registers it."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bathypod.base.copying import working_copy
from bathypod.base.errors import InputError
from bathypod.base.vectors import quaternion_rotation
from bathypod.devices.signals import CONTROL_PERIOD, Commands, Sensors, Velocity
from bathypod.experiments.walk import check_walk
from bathypod.loop.simulated import SimulatedLoop
from bathypod.robot.description import Robot, load_robot
from bathypod.settings.bundled import DEFAULT_ROBOT, DEFAULT_SPEED
from bathypod.settings.model import Settings
from bathypod.studies.variants import Variants, value_at

try:
    import gymnasium
except ModuleNotFoundError:
    raise ImportError("bathypod.gym needs Gymnasium: install Bathypod with its `gym` extra") from None

Values = NDArray[np.float32]
Range = tuple[float, float]

STEP = 2 * CONTROL_PERIOD

_OFFSETS = {
    "seabed.slope": 0.08,
    "seabed.roughness": 0.02,
    "water.current.0": 0.1,
    "water.current.1": 0.1,
    "water.waves.direction": 0.2,
}
"""How far `randomise=True` moves each of these from the user's value, either way, in SI units."""
_FACTORS = {
    "seabed.friction": (0.75, 1.25),
    "water.drag_scale": (0.8, 1.25),
    "water.added_mass_scale": (0.8, 1.25),
    "sim.muscle_strength": (0.9, 1.1),
    "water.waves.height": (0.8, 1.2),
    "water.waves.period": (0.9, 1.1),
}
"""The ranges of the factors by which it multiplies these."""
_DRAWS = 50
_BOUND = 50.0
_LONGEST_START = 60.0


class WalkEnv(gymnasium.Env[Values, Values]):
    """Walk at a commanded speed, behind the buckling guard and the safety gate. A step lasts 20 ms.

    An action has a number from -1 to 1 for each joint of the legs. It sets that joint's target, up to `reach`
    (rad) from the standing pose.

    An observation has only what the robot senses, in this order: the joints' angles from the standing pose (rad)
    and their rates (rad/s), the upward direction and the spin (rad/s) in its own frame, its velocity (m/s) if it has
    a Doppler log, each channel's pressure over its rating, the commanded speed and turn, and the last action.

    The reward is up to 1 for the commanded velocity and 0.5 for the commanded turn, less a little for a change
    of action. A fall or a stop by the gate ends the episode.
    """

    def __init__(
        self,
        robot: str | Path | Robot = DEFAULT_ROBOT,
        overrides: Iterable[str] = (),
        speed: float | Range = DEFAULT_SPEED,
        turn: float | Range = 0.0,
        reach: float = 0.3,
        randomise: bool | Mapping[str, Range] = False,
        render_mode: str | None = None,
    ) -> None:
        """`speed` (m/s) and `turn` (rad/s) may be ranges to draw from. `randomise` may give ranges by setting.

        Nothing is rendered, whatever the `render_mode`.
        """
        settings = (robot if isinstance(robot, Robot) else load_robot(robot)).settings
        self._variants = Variants(settings.overridden(overrides))
        self.robot = self._variants.robot({})
        check_walk(self.robot, _LONGEST_START)
        self._commands, self._reach = np.array([np.broadcast_to(speed, 2), np.broadcast_to(turn, 2)]), reach
        self._ranges = _ranges_about(self._variants.base) if randomise is True else dict(randomise or {})
        self._joints = sorted({joint for leg in self.robot.legs for joint in leg.joints})
        self.action_space = gymnasium.spaces.Box(-1.0, 1.0, (len(self._joints),))
        sensed = 2 * len(self.robot.stand) + (9 if self.robot.settings.sensors.velocity else 6)
        size = sensed + len(self.robot.muscles.channel_names) + 2 + len(self._joints)
        self.observation_space = gymnasium.spaces.Box(-_BOUND, _BOUND, (size,))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Values, dict[str, Any]]:
        """The robot stands up first. `info["settings"]` has what was drawn."""
        super().reset(seed=seed)
        for left in reversed(range(_DRAWS)):
            try:
                drawn = self._draw()
                self.robot = self._variants.robot(
                    {"water.current": list(self._variants.base.water.current), **drawn}
                )
                self._policy, self._action = _Held(self.robot), np.zeros(len(self._joints))
                loop = self._loop = SimulatedLoop(self.robot, self._policy)
                break
            except InputError:  # A draw can pass a limit, as when its waves would break.
                if not left:
                    raise
        self._command = Velocity(*self.np_random.uniform(*self._commands.T).tolist())
        while not (loop.gate.is_active or loop.in_trouble) and loop.simulator.time < _LONGEST_START:
            loop.run_until(loop.simulator.time + STEP)
        return self._observe(), {"settings": drawn}

    def _draw(self) -> dict[str, Any]:
        random, given, drawn = self.np_random, self._variants.base, dict[str, Any]()
        for key, (low, high) in self._ranges.items():
            is_whole = _is_whole(given, key)
            drawn[key] = (
                int(random.integers(int(low), int(high) + 1)) if is_whole else random.uniform(low, high)
            )
        seeds = ["sensors.seed", "seabed.seed", "water.waves.seed"] if drawn else ["sensors.seed"]
        return {key: int(random.integers(2**31)) for key in seeds} | drawn

    def __deepcopy__(self, _: object) -> Self:
        return working_copy(self, Robot, Variants)

    def step(self, action: Values) -> tuple[Values, float, bool, bool, dict[str, Any]]:
        """`info` has the true `speed` (m/s) and `min_margin` (N m/rad), and the gate's `fault` or an empty text."""
        if np.shape(action) != self._action.shape or np.isnan(action).any():
            raise InputError(f"an action is {len(self._joints)} numbers from -1 to 1, not {action}")
        last, self._action = self._action, np.clip(action, -1.0, 1.0, dtype=float)
        self._policy.targets[self._joints] = self.robot.stand[self._joints] + self._reach * self._action
        loop, before = self._loop, self._loop.odometer.read()
        loop.run_until(loop.simulator.time + STEP)
        after, command = loop.odometer.read(), self._command
        speed, sideways, turn = (
            (getattr(after, key) - getattr(before, key)) / (after.time - before.time)
            for key in ("distance", "sideways", "heading")
        )
        tolerance = max(abs(command.forward), 0.05)
        reward = math.exp(-((speed - command.forward) ** 2 + sideways**2) / tolerance**2)
        reward += 0.5 * math.exp(-(((turn - command.turn) / 0.25) ** 2)) - 0.05 * np.mean(
            (self._action - last) ** 2
        )
        info = {
            "speed": speed,
            "min_margin": loop.margins.min(initial=math.inf),
            "fault": loop.gate.fault or "",
        }
        return self._observe(), float(reward), loop.in_trouble or not loop.gate.is_active, False, info

    def _observe(self) -> Values:
        robot, sensors = self.robot, self._loop.simulator.sense()
        assert sensors.imu
        parts = (
            sensors.positions - robot.stand,
            sensors.velocities,
            quaternion_rotation(*sensors.imu.orientation)[2],
            sensors.imu.angular_velocity,
            sensors.velocity,
            None
            if sensors.muscle_pressures is None
            else sensors.muscle_pressures / robot.muscles.max_pressures,
            (self._command.forward, self._command.turn),
            self._action,
        )
        return np.concatenate([part for part in parts if part is not None], dtype=np.float32).clip(
            -_BOUND, _BOUND
        )


def _ranges_about(given: Settings) -> dict[str, Range]:
    ranges = {key: (value_at(given, key) - way, value_at(given, key) + way) for key, way in _OFFSETS.items()}
    for key, (least, most) in _FACTORS.items():
        ranges[key] = least * (value := value_at(given, key) or 0.0), most * value
    ranges["seabed.roughness"] = max(ranges["seabed.roughness"][0], 0.0), ranges["seabed.roughness"][1]
    absent: tuple[str, ...] = ("seabed.slope",) if given.site else ()
    absent += () if given.water.waves.height else ("water.waves",)
    return {key: ends for key, ends in ranges.items() if not key.startswith(absent)}


def _is_whole(given: Settings, key: str) -> bool:
    try:
        return isinstance(value_at(given, key), int)
    except (
        AttributeError,
        LookupError,
        ValueError,
    ):  # The file lacks its section, or validation will name it.
        return False


class _Held:
    """A `Controller` that holds the last action."""

    def __init__(self, robot: Robot) -> None:
        self.targets = robot.stand.copy()

    def reset(self) -> None:
        pass

    def update(self, sensors: Sensors, command: Velocity) -> Commands:
        return Commands(self.targets)


gymnasium.register("bathypod/Walk-v0", entry_point="bathypod.gym:WalkEnv", max_episode_steps=1000)
