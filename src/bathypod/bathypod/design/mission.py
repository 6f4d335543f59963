"""A mission, and the simulated walks that try a robot on it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from bathypod.base.errors import BathypodError
from bathypod.base.problems import Problem
from bathypod.control.gait.leg_tables import leg_tables
from bathypod.design.pairs import WEAKEST
from bathypod.design.trim import payload_place
from bathypod.devices.signals import Velocity
from bathypod.experiments.endurance import lightened
from bathypod.experiments.verdict import walk_problems
from bathypod.experiments.walk_run import USUAL_DURATION, Course, WalkRun
from bathypod.fluid.air import DENSITY
from bathypod.loop.simulated import SimulatedLoop, starting_simulator
from bathypod.robot.description import Robot
from bathypod.settings.design import Mission
from bathypod.settings.obstacles import LEAST_HEIGHT
from bathypod.settings.overrides import ABSENT
from bathypod.settings.world import WaveSettings
from bathypod.trials.envelope import rising_time
from bathypod.trials.steps import random_ledge
from bathypod.trials.trial import failure
from bathypod.trials.variants import Changes, variant, written

UNITS = {
    "step": ("cm", 0.01),
    "payload": ("kg", 1.0),
    "current": ("m/s", 1.0),
    "waves": ("m", 1.0),
    "slope": ("deg", math.pi / 180),
    "depth": ("m", 1.0),
    "endurance": ("min", 60.0),
}
"""The parts of a mission, each with the unit in which it is shown, and that unit's size."""

_STEP, _PAYLOAD, _CURRENT, _SLOPE, _ENDURANCE = 0.05, 0.05, 0.1, math.radians(3), 180.0
"""The defaults. The first two are shares of the hips' height and of the mass."""
_FASTER, _MORE = 1.15, 1.25
"""A search aims at water that passes the robot the first times as fast, and the second times the step and payload."""
_SWELL = {"period": 6.0, "spectrum": "regular"}
"""A mission in a calm has its margin measured in these waves."""
_WAVES_MET = {"regular": 8, "jonswap": 16}
"""A trial lasts for at least this many periods. Each has its own sea, so together they meet the large waves."""
_SCATTER = math.radians(20)
"""A seed turns the current and the waves by up to this angle."""


class Case(NamedTuple):
    """One of the mixes of ground, current, muscles and weight in which a mission is tried."""

    ground: str
    source: float | None
    """Where the current and the waves come from, in degrees to the left of ahead. None is still water."""
    strength: float
    is_full: bool
    is_loaded: bool

    def depends_on(self, key: str) -> bool:
        """Say whether a part of the mission changes this case."""
        is_step, flows = self.ground == "step", self.source is not None
        parts = {
            "step": is_step,
            "slope": not is_step,
            "payload": self.is_loaded,
            "current": flows,
            "waves": flows,
        }
        return parts.get(key, True)


_STRONGEST = 2 - WEAKEST
CASES = (
    Case("step", 0, WEAKEST, is_full=True, is_loaded=True),
    Case("step", 90, _STRONGEST, is_full=False, is_loaded=False),
    Case("uphill", 0, WEAKEST, is_full=False, is_loaded=False),
    Case("step", 180, WEAKEST, is_full=False, is_loaded=True),
    Case("uphill", -90, WEAKEST, is_full=True, is_loaded=True),
    Case("step", 0, _STRONGEST, is_full=False, is_loaded=False),
    Case("downhill", 180, _STRONGEST, is_full=False, is_loaded=False),
    Case("step", -90, 1.0, is_full=True, is_loaded=True),
    Case("step", None, 1.0, is_full=True, is_loaded=False),
    Case("downhill", 90, _STRONGEST, is_full=True, is_loaded=True),
    Case("step", -45, WEAKEST, is_full=False, is_loaded=False),
    Case("step", 135, _STRONGEST, is_full=True, is_loaded=True),
)
"""Those that most often fail come first. A light robot slides, and a heavy one with weak muscles sags."""


def with_defaults(robot: Robot) -> Mission:
    """Return the mission of a walking robot, with a value for each part that its file leaves out."""
    settings, seabed, valves = robot.settings, robot.settings.seabed, robot.settings.valves
    is_fed = valves.supply_flow or (settings.tether and settings.tether.bore)
    if is_fed and settings.design.mission.endurance:
        problem = "is for a tank or a battery on board, and this robot has a compressor or an air line"
        raise settings.error("design.mission.endurance", problem)
    ledges = [abs(each.height) for each in (seabed.step, seabed.rocks) if each]
    usual = {
        "step": max(_STEP * leg_tables(robot).height, LEAST_HEIGHT, *ledges),
        "payload": _PAYLOAD * robot.mass,
        "current": max(_CURRENT, math.hypot(*settings.water.current)) if settings.water.density else 0.0,
        "slope": max(_SLOPE, abs(seabed.slope)),
        "endurance": 0.0 if is_fed or valves.tank or valves.battery or robot.muscles.names else _ENDURANCE,
    }
    filled: dict[str, Any] = {key: rounded(key, value) for key, value in usual.items()}
    filled["waves"] = settings.water.waves.model_copy(update={"direction": 0.0, "seed": 0})
    filled["depth"] = max(settings.start_depth, 0.0)
    given = settings.design.mission
    return given.model_copy(update={key: filled[key] for key in UNITS if getattr(given, key) is None})


def amount(mission: Mission, key: str) -> float:
    """Return one part of a mission, in SI units. That of the waves is their height."""
    value = getattr(mission, key)
    return value.height if isinstance(value, WaveSettings) else value or 0.0


def with_amount(mission: Mission, key: str, value: float) -> Mission:
    """Return the mission with another amount of one part."""
    if key != "waves":
        return mission.model_copy(update={key: value})
    waves = mission.waves if mission.waves and mission.waves.height else WaveSettings(**_SWELL)
    return mission.model_copy(update={key: waves.model_copy(update={"height": value})})


def with_headroom(mission: Mission, speed: float) -> Mission:
    """Return the harder mission that a search aims at, so that its design does not merely scrape through."""
    if current := amount(mission, "current"):
        mission = with_amount(mission, "current", _FASTER * (current + speed) - speed)
    for key, factor in ("waves", _FASTER), ("step", _MORE), ("payload", _MORE):
        mission = with_amount(mission, key, factor * amount(mission, key))
    return mission


def rounded(key: str, value: float, digits: int = 3) -> float:
    """Round an amount, in the unit in which it is shown."""
    return float(f"{value / UNITS[key][1]:.{digits}g}") * UNITS[key][1]


def shown(key: str, value: float) -> str:
    """Write an amount with its unit, as a file would have it."""
    return written(value / UNITS[key][1], UNITS[key][0], 4)


def mission_changes(mission: Mission) -> Changes:
    """Return what writes a mission into a robot's file."""
    section: dict[str, Any] = {key: shown(key, amount(mission, key)) for key in UNITS}
    section["waves"] = _waves(mission) | {"height": section["waves"]}
    return {"design.mission": section}


def _waves(mission: Mission) -> dict[str, Any]:
    return (
        mission.waves.model_dump(exclude_defaults=True) if amount(mission, "waves") and mission.waves else {}
    )


class Walk(NamedTuple):
    """A robot in one case of its mission, and how long it must walk there."""

    robot: Robot
    duration: float


def in_case(robot: Robot, mission: Mission, case: Case, speed: float, seed: int) -> Walk:
    """Put a robot in one case. The seed picks the ledge's place and angle, the flow's direction, and any noise."""
    settings, random = robot.settings, np.random.default_rng(seed)
    towards = (math.radians(case.source or 0) + random.uniform(-_SCATTER, _SCATTER)) % math.tau - math.pi
    current, waves = (0.0, {}) if case.source is None else (amount(mission, "current"), _waves(mission))
    changes: Changes = {f"seabed.{key}": ABSENT for key in ("height_map", "step", "rocks")} | {
        "seabed.slope": {"uphill": 1, "downhill": -1}.get(case.ground, 0) * amount(mission, "slope"),
        "seabed.seed": seed,
        "sensors.seed": seed,
        "sim.muscle_strength": case.strength * settings.sim.muscle_strength,
        "water.depth": amount(mission, "depth"),
        "water.current": [current * math.cos(towards), current * math.sin(towards), 0.0],
        "water.waves": waves and waves | {"direction": towards, "seed": seed},
        f"gait.{settings.gait.name}.envelope.step": ABSENT,  # It is what the trials measure.
    }
    changes |= payload_changes(robot, mission) if case.is_loaded else {}
    start = rising_time(robot) + speed / settings.gait.acceleration / 2
    half = max(
        USUAL_DURATION / 2, 2 * start, _WAVES_MET[waves["spectrum"]] * waves["period"] / 2 if waves else 0
    )
    if case.ground == "step" and (height := amount(mission, "step")) >= LEAST_HEIGHT:
        # The whole crossing falls in the second half of the walk, over which the speed is measured.
        step, end = random_ledge(robot, height, speed, random)
        half = max(half, end / speed)
        changes["seabed.step"] = step | {"distance": step["distance"] + (half - start) * speed}
    return Walk(variant(settings, changes), round(2 * half, 1))


def payload_changes(robot: Robot, mission: Mission) -> Changes:
    """Return what puts the payload on top of the trunk, over the middle of the feet."""
    link, at = payload_place(robot)
    return (
        {"parts.mission_payload": {"link": link, "mass": mission.payload, "at": at}}
        if mission.payload
        else {}
    )


def endless(robot: Robot) -> Robot:
    """Return the robot with a supply that never runs out, and with the mass that it has when that is full."""
    valves = robot.settings.valves.model_copy(update={"tank": None, "battery": None})
    return replace(robot, settings=robot.settings.model_copy(update={"valves": valves}))


@dataclass(frozen=True)
class TrialResult:
    """How a robot did in one case of its mission."""

    name: str
    seed: int
    problems: list[Problem]
    speed: float | None = None
    mean_flow: float | None = None
    electric_power: float | None = None
    margin_over_floor: float | None = None
    """The least true margin of any chain, as a multiple of that chain's floor."""


@dataclass(frozen=True)
class MissionTrial:
    """A job that walks a robot in one case of its mission. Its tank or battery stays as full as the case has it."""

    robot: Robot
    mission: Mission
    case: Case
    speed: float
    seed: int

    def __call__(self) -> TrialResult:
        try:
            run = self._run()
        except BathypodError as error:
            return TrialResult(self.name, self.seed, failure(error).problems)
        problems, means, floors = walk_problems(run), run.means, run.loop.floors
        if not means:
            return TrialResult(self.name, self.seed, problems)
        margins = [
            margin / floors[name] for name, margin in run.actuators.least_margins.items() if floors.get(name)
        ]
        power = means.electric_power if run.robot.valves.has_water else None
        return TrialResult(
            self.name, self.seed, problems, means.speed, run.flow, power, min(margins, default=None)
        )

    @property
    def name(self) -> str:
        """The case, in words."""
        return ", ".join(self._words())

    def _words(self) -> Iterator[str]:
        case, mission = self.case, self.mission
        yield case.ground if amount(mission, "step" if case.ground == "step" else "slope") else "level"
        if case.source is not None and (mission.current or amount(mission, "waves")):
            side = "left" if case.source > 0 else "right"
            yield "flow from " + {0: "ahead", 180: "behind"}.get(
                int(case.source), f"{abs(case.source)} deg {side}"
            )
        if self.robot.muscles.names:
            yield f"muscles at {case.strength:.0%}"
        if self.robot.settings.valves.tank:
            yield "tank full" if case.is_full else "tank empty"
        if mission.payload:
            yield "with payload" if case.is_loaded else "no payload"

    def _run(self) -> WalkRun:
        robot, duration = in_case(self.robot, self.mission, self.case, self.speed, self.seed)
        spent = (
            DENSITY * robot.valves.usable_air if robot.settings.valves.tank and not self.case.is_full else 0.0
        )
        robot = endless(robot)
        # The controller goes on believing that the tank is full, as a real one would.
        loop = SimulatedLoop(robot, plant=starting_simulator(lightened(robot, spent)))
        run = WalkRun(loop, Course(Velocity(self.speed), (), None, duration))
        run.go()
        return run
