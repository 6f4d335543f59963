"""Shows muscles and bellows as cylinders that are coloured by pressure, for RViz and the animation alike."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from matplotlib import colormaps

from bathypod.base.records import Array, Records
from bathypod.bellows.shape import Shape
from bathypod.muscle.laws import Muscle, enclosed_volume, free_contraction
from bathypod.robot.kinematics import Frame
from bathypod.robot.musculature import Musculature
from bathypod.settings.bellows import CHANNELS

UNKNOWN = (0.55, 0.55, 0.55)
"""The colour of what is not measured."""
_PLATE = (0.85, 0.87, 0.9)
_RAMP = colormaps["turbo"](np.linspace(0.08, 0.92, 256))[:, :3]
_LEGEND_STEPS = 12


@dataclass(frozen=True)
class Rods:
    """Each array has a row for each cylinder."""

    names: tuple[str, ...]
    ends: Array
    """Its shape is (rods, 2, 3)."""
    radii: Array
    colours: Array

    def moved(self, rotation: Array, position: Array) -> Self:
        return replace(self, ends=position + self.ends @ rotation.T)


@dataclass(frozen=True)
class PressureScale:
    """Its colours run from blue through green and yellow to red."""

    low: float
    high: float

    def colours(self, pressures: Array) -> Array:
        """Return the RGB of each, which is grey for NaN."""
        steps = np.interp(np.nan_to_num(pressures), (self.low, self.high), (0, len(_RAMP) - 1))
        return np.where(np.isnan(pressures)[:, None], UNKNOWN, _RAMP[steps.round().astype(int)])

    def legend(self, bottom: Array, height: float) -> Rods:
        """Return an upright bar of all its colours."""
        points = bottom + np.outer(np.linspace(0, height, _LEGEND_STEPS + 1), (0, 0, 1))
        colours = self.colours(np.linspace(self.low, self.high, _LEGEND_STEPS))
        return Rods(("legend",) * _LEGEND_STEPS, _pairs(points), np.full(_LEGEND_STEPS, height / 20), colours)

    @property
    def labels(self) -> tuple[str, str]:
        return f"{self.low / 1e5:.3g}", f"{self.high / 1e5:.3g} bar"


def muscle_scale(muscles: Musculature) -> PressureScale:
    return PressureScale(0.0, float(muscles.records["max_pressure"].max()))


def muscle_rods(muscles: Musculature, frames: Records[Frame], pressures: Array) -> Rods:
    """Return one for each segment of the routes. A muscle has its braid's volume, so it swells as it shortens."""
    records, segments = muscles.records, muscles.routes.segments
    bodies = np.column_stack([segments["start_body"], segments["end_body"]])
    points = np.stack([segments["start"], segments["end"]], axis=1)
    ends = frames["position"][bodies] + np.einsum("nkij,nkj->nki", frames["rotation"][bodies], points)
    owners = np.repeat(np.arange(len(records)), records["end_segment"] - records["first_segment"])
    lengths = np.bincount(owners, np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1))
    own = pressures[records["channel"]]
    radii = np.array(list(map(_radius, records, lengths, np.nan_to_num(own))))
    names = tuple(muscles.names[owner] for owner in owners)
    return Rods(names, ends, radii[owners], muscle_scale(muscles).colours(own)[owners])


def bellows_rods(shape: Shape, pieces: int) -> Rods:
    """Return each bellows in at most so many pieces, and then the two plates, in the base frame."""
    actuator = shape.actuator
    pieces = min(pieces, actuator.sections)
    lines = shape.centre_lines[:, np.linspace(0, actuator.sections, pieces + 1).round().astype(int)]
    radii, thickness = np.sqrt(actuator.area / math.pi), actuator.length / 40
    plates = [
        [(0.0, 0.0, -thickness), (0.0, 0.0, 0.0)],
        [shape.plate, shape.plate + thickness * shape.direction],
        *([[shape.plate, shape.position]] if actuator.tip_length else []),
    ]
    colours = PressureScale(actuator.min_pressure, actuator.max_pressure).colours(shape.pressures)
    return Rods(
        (
            *(name for name in CHANNELS for _ in range(pieces)),
            *("base plate", "tip plate", "tip")[: len(plates)],
        ),
        np.concatenate([*map(_pairs, lines), plates]),
        np.r_[radii.repeat(pieces), [actuator.offset + 1.3 * radii.max()] * 2, radii[: len(plates) - 2]],
        np.concatenate([colours.repeat(pieces, axis=0), [_PLATE] * len(plates)]),
    )


def _radius(muscle: Muscle, length: float, pressure: float) -> float:
    """A slack muscle is longer than its route, and one that is stretched to a thread is still drawn."""
    length = max(length, muscle["rest_length"] * (1 - max(free_contraction(muscle, pressure), 0.0)))
    return max(math.sqrt(enclosed_volume(muscle, length, pressure) / (math.pi * length)), length / 1000)


def _pairs(line: Array) -> Array:
    return np.stack([line[:-1], line[1:]], axis=1)
