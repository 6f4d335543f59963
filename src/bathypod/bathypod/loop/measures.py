"""What is measured of a run, from the simulator's truth and in constant memory."""

import math
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from bathypod.base.compiled import bind, kernel
from bathypod.base.records import Array, Array3, Records, from_settings
from bathypod.base.stages import Stage
from bathypod.base.vectors import dot, norm, quaternion_rotation
from bathypod.devices.bus import Status
from bathypod.devices.signals import CONTROL_PERIOD
from bathypod.loop.problems import listed
from bathypod.robot.routing import crossed_joints
from bathypod.sea.model import Sea
from bathypod.sim.contact import ContactPoint
from bathypod.sim.footing import follow_seabed
from bathypod.sim.series import Series
from bathypod.sim.simulator import Simulator
from bathypod.sim.truth import Truth
from bathypod.stability.model import UP, ChainModel, chain_model, margin_at, measure

_FALLEN_TILT = 1.0
"""From the normal of the seabed under its feet, in radians."""
_FALLEN_HEIGHT = 0.4
"""Of the root link above that seabed, as a share of its standing height."""
_FALLEN_TICKS = 100
"""For how long the body may bear more of the weight than the feet. Less is a scrape."""
_RISEN = 0.85
"""The share of its standing height that a robot which starts lying down must reach."""
_OFTEN = 0.25
"""A share of the time."""
_ON_A_STOP = 0.02
_PEAK_TICKS, _SETTLING_TICKS = 10, 150


class Track(TypedDict):
    lowest: float  # Of its root link above the seabed.
    plane: Array3  # The seabed under its feet: its z below the root link, and its rise along x and y.
    risen: float  # The height that it has yet to reach, or -inf.
    x: float
    y: float
    distance: float
    sideways: float
    upright: float  # The least cosine of its tilt.
    grounded: int
    fell_at: float  # Or 0.


@dataclass(frozen=True)
class Mileage:
    time: float
    distance: float
    """Along the heading, and over a slope along that."""
    sideways: float
    """How far it has slid to the left of its own heading."""
    tilt: float
    """The most so far, from the normal of the seabed under its feet."""
    heading: float
    """Counting whole turns."""
    work: float
    air: float


class Odometer:
    """Follows a robot with legs from when it has stood up, or from the start if it is `held` so."""

    def __init__(self, simulator: Simulator, held: bool = False) -> None:
        robot, self._truth, standing = simulator.robot, simulator.truth, simulator.standing_height
        # A dummy root link may lie far from the trunk, even on the ground. The hips are on the trunk.
        bodies, walks = robot.skeleton.bodies, robot.legs and not robot.settings.fixed_base
        rise = np.median(bodies["position"][bodies["parent"] == 0, 2]) if walks else 0.0
        self.height = float(standing + rise)
        """Of its hips, when it stands."""
        risen = _RISEN * standing if robot.muscles.names and not held else -math.inf
        self.track = from_settings(
            Track,
            None,
            lowest=_FALLEN_HEIGHT * self.height - rise,
            risen=risen,
            plane=simulator.start_plane,
            upright=1.0,
        )
        status = from_settings(Status, None, has_been_active=True) if held else simulator.bus.status
        self.stages = (
            [Stage(bind(_follow_root, simulator.sea, simulator.feet, self._truth, status, self.track))]
            if walks
            else []
        )

    @property
    def fell_at(self) -> float | None:
        return self.track["fell_at"].item() or None

    @property
    def rose(self) -> bool:
        return self.track["risen"].item() == -math.inf

    def read(self) -> Mileage:
        track, body = self.track[0], self._truth.body[0]
        tilt = math.acos(max(track["upright"], -1.0))
        numbers = (
            body["time"],
            track["distance"],
            track["sideways"],
            tilt,
            body["rpy"][2],
            body["work"],
            body["air"],
        )
        return Mileage(*map(float, numbers))


@kernel
def _follow_root(
    sea: Sea, feet: Records[ContactPoint], truth: Truth, statuses: Records[Status], tracks: Records[Track]
) -> bool:
    track, body = tracks[0], truth.body[0]
    if track["fell_at"] or not statuses[0]["has_been_active"]:
        return False
    (x, y, z), q = body["position"], body["orientation"]
    plane = track["plane"]
    follow_seabed(sea, (x, y, z), (x - track["x"], y - track["y"], 0.0), truth.frames, feet, plane)
    up = -plane[1], -plane[2], 1.0
    cosine, sine = math.cos(body["rpy"][2]), math.sin(body["rpy"][2])
    ahead, climb = (x - track["x"]) * cosine + (y - track["y"]) * sine, up[0] * cosine + up[1] * sine
    track["distance"] += ahead * math.sqrt(1 + climb * climb)
    track["sideways"] += (y - track["y"]) * cosine - (x - track["x"]) * sine
    height = z - plane[0]
    track["x"], track["y"], track["risen"] = x, y, -math.inf if height > track["risen"] else track["risen"]
    on_feet = 0.0
    for force in truth.foot_forces:
        on_feet += force
    track["grounded"] = track["grounded"] + 1 if body["body_load"] > on_feet else 0
    rotation = quaternion_rotation(q[0], q[1], q[2], q[3])
    upright = dot((rotation[0][2], rotation[1][2], rotation[2][2]), up) / norm(up)
    track["upright"] = min(track["upright"], upright)
    is_down = height <= track["lowest"] or track["grounded"] > _FALLEN_TICKS
    if upright <= math.cos(_FALLEN_TILT) or (is_down and not statuses[0]["lying"]):
        track["fell_at"] = body["time"]
    return False


def margin_stages(simulator: Simulator, margins: Array) -> list[Stage]:
    """What keeps each chain's true margin in `margins`, from when the robot has stood up."""
    robot, stages = simulator.robot, []
    for index, chain in enumerate(robot.chains.values()):
        model, pressures = (
            chain_model(robot, chain, robot.settings.sim.muscle_strength),
            np.zeros(len(chain.channels)),
        )
        stages.append(
            Stage(
                bind(_find_margin, model, simulator.truth, simulator.bus.status, pressures, margins[index:])
            )
        )
    return stages


@kernel
def _find_margin(
    model: ChainModel, truth: Truth, statuses: Records[Status], pressures: Array, margin: Array
) -> bool:
    if statuses[0]["has_been_active"]:
        for own, channel in enumerate(model.channels):
            pressures[own] = truth.pressures[channel]
        measure(model, truth.angles, truth.frames, UP)
        margin[0] = margin_at(model, pressures)
    return False


class SeaLog:
    """Reads a run's history for what the sea did."""

    def __init__(self) -> None:
        self.reserves = np.full(2, np.inf)
        """The least against sliding and against tipping, once it has stood for a moment."""
        self.surface, self.heights = np.zeros(2), np.array([np.inf, -np.inf])
        """The lowest and the highest, of the surface and of the root link."""
        self._standing = 0

    def read(self, series: Series) -> None:
        if not series.groups["reserve"]:
            return
        standing = self._standing + np.cumsum(series["gate.active"] > 0)
        settled, self._standing = (
            series.at((standing > _SETTLING_TICKS) & (series["gate.active"] > 0)),
            standing[-1],
        )
        self.reserves = np.minimum(self.reserves, settled.group("reserve").min(axis=0, initial=np.inf))
        for ends, values in ((self.surface, series["sea.surface"]), (self.heights, series["z"])):
            ends[:] = min(ends[0], values.min()), max(ends[1], values.max())


class Strain:
    """Reads a run's history for the least margins, and for actuators that are pushed to their limits."""

    def __init__(self, simulator: Simulator) -> None:
        robot, self._robot, self._truth = simulator.robot, simulator.robot, simulator.truth
        self._stretch, self._open = np.zeros(len(robot.muscles.names)), np.zeros(len(robot.valve_names))
        self._at_effort, self._ticks = np.zeros(len(robot.joint_names)), 0
        self.least_margins: dict[str, float] = {}
        self.peak_flow, self._air = 0.0, np.zeros(0)
        """In normal m^3/s, over a tenth of a second while it is active."""

    def read(self, series: Series) -> None:
        robot, working = self._robot, series["gate.active"] > 0
        for name, least in zip(
            series.groups["margin"], np.fmin.reduce(series.group("margin")).tolist(), strict=True
        ):
            if not math.isnan(least):
                self.least_margins[name] = min(least, self.least_margins.get(name, math.inf))
        longest = series.group("muscle_length").max(axis=0, initial=0.0)
        self._stretch = np.maximum(self._stretch, longest / robot.muscles.records["rest_length"] - 1)
        series = series if working.all() else series.at(working)
        air = np.r_[self._air, series["air"]]
        peak = (air[_PEAK_TICKS:] - air[:-_PEAK_TICKS]).max(initial=0.0) / (
            1e3 * _PEAK_TICKS * CONTROL_PERIOD
        )
        self.peak_flow, self._air = max(self.peak_flow, float(peak)), air[-_PEAK_TICKS:]
        self._open += series.group("saturated").sum(axis=0)
        self._at_effort += (np.abs(series.group("torque")) >= robot.skeleton.joints["effort"]).sum(axis=0)
        self._ticks += working.sum()

    def problems(self) -> list[str]:
        robot, found = self._robot, []
        limits = robot.muscles.records["max_stretch"]
        if names := _named(robot.muscles.names, self._stretch > limits + 1e-6):
            worst = np.argmax(self._stretch - limits)
            found.append(
                f"It overstretched {listed(names)}, by up to {self._stretch[worst]:.1%} of the rest length where "
                f"{limits[worst]:.1%} is allowed: the joints go further than the muscles are mounted for."
            )
        if names := _named(robot.valve_names, self._open > _OFTEN * self._ticks):
            found.append(
                f"The valves of {listed(names)} were saturated, wide open for up to "
                f"{self._open.max() / self._ticks:.0%} of the time: they have failed, or they or the supply "
                "are too small for this."
            )
        if robot.settings.motors and (
            names := _named(robot.joint_names, self._at_effort > _OFTEN * self._ticks)
        ):
            found.append(
                f"The motors of {listed(names)} were at their effort limit for up to "
                f"{self._at_effort.max() / self._ticks:.0%} of the time: they are too weak for this."
            )
        return found

    def why_down(self, targets: Array) -> str:
        """What keeps its joints from these targets, at this moment."""
        robot, truth = self._robot, self._truth
        angles, limits, muscles = truth.angles, robot.skeleton.joints, robot.muscles
        off = np.abs(angles - targets) > max(0.1, np.abs(angles - targets).max() / 2)
        if not off.any():
            return "its joints are at their targets, so the `stand` pose does not hold it up"
        stopped = off & (np.minimum(angles - limits["lower"], limits["upper"] - angles) < _ON_A_STOP)
        where = (
            "on their stops"
            if stopped.any()
            else f"up to {np.abs(angles - targets).max():.2f} rad from their targets"
        )
        off = stopped if stopped.any() else off
        full = truth.pressures[: len(muscles.max_pressures)] > 0.97 * muscles.max_pressures
        spent = [
            full[each["channel"]] and off[crossed_joints(each, muscles.routes)].any()
            for each in muscles.records
        ]
        cause = (
            "the motors are too weak or too soft"
            if robot.settings.motors
            else "the muscles are too weak there"
        )
        if any(spent):
            cause = f"{listed(_named(muscles.names, np.array(spent)))} are at their rating, and too weak in that pose"
        return f"{listed(_named(robot.joint_names, off))} are {where}, and {cause}"


def _named(names: tuple[str, ...], chosen: np.ndarray) -> list[str]:
    return [name for name, is_chosen in zip(names, chosen, strict=True) if is_chosen]
