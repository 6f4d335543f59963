"""Finds the lightest bent plate that reaches a point from its link, bears its loads, and keeps clear of all else."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, product
from typing import cast

import numpy as np

from bathypod.base.compiled import kernel
from bathypod.base.records import Array, Records, zeros
from bathypod.design.clearance import Piece
from bathypod.design.plates import MOST_PIECES, ROUGH_PIECES, Duty, Fold, fit_folds, lay_plate
from bathypod.design.surfaces import Surfaces, nearest
from bathypod.design.swept import Nearby, obstacle

_FEET = [(spacing, 0, 0) for spacing in (8, 12, 16, 22, 30, 40, 55, 75)]
_FEET += [(spacing, 1, width) for spacing in (8, 14, 24, 40) for width in (0, 16, 26, 40)]
"""The feet that are tried: the screws' spacing in mm, whether they are in line with the arm, and the least width."""
_ROUNDS = (1.0, (0, 6), ()), (0.6, (0, 3, 12), ()), (1.7, (0, 10, 25), (45, -45))
"""Each round has a coarseness of sites, the lands in mm, and the angles in degrees of some oblique bends."""
_STEPS, _BATCH = 4, 1000
"""Sites are on a lattice of so many steps each way from the nearest point. Plates are seated so many at a time."""
_MILLING = 1.3
"""A plate that needs a flat on its link counts as so many times as heavy."""


def find_plate(
    duty: Duty, surfaces: Surfaces, around: Callable[[float], Nearby], first: Records[Fold], is_thorough: bool
) -> Fold | None:
    """Return a plate for a duty, if there is one. `around` gives the obstacles within a reach of the duty's point.

    The plates in `first` are tried before any other. Only a thorough search goes on after its first round.
    """
    known, pieces = 0.0, zeros(Piece, MOST_PIECES)
    rounds = islice(_rounds(duty, surfaces, first), None if is_thorough else 2)
    for batch in (batch for folds in rounds for batch in _seated(folds, duty, surfaces)):
        reach = (np.linalg.norm(batch["site"] - duty.at, axis=1) + batch["spacing"] + batch["width"]).max()
        if reach > known:
            nearby = around(known := 1.3 * reach)
        if (index := _first_clear(nearby, batch, duty.body, pieces)) >= 0:
            return batch[index]
    return None


def _rounds(duty: Duty, surfaces: Surfaces, first: Records[Fold]) -> Iterator[Records[Fold]]:
    yield first
    distance, foot = nearest(surfaces, duty.body, tuple(duty.at))
    if duty.axis.any():  # The foot is near where the arm's plane meets the link.
        out = (duty.at - foot) / distance
        slope = duty.axis - (duty.axis @ out) * out
        step = (duty.at - foot) @ duty.axis / max(float(slope @ slope), 0.1) * slope
        foot = nearest(surfaces, duty.body, tuple(foot + step))[1]
    for coarseness, lands, obliques in _ROUNDS:
        pitch = 1e-3 * round(1e3 * coarseness * max(0.6 * distance, 5 * duty.pin, 0.02) / _STEPS)
        sites, normals, axes = _sites(surfaces, duty.body, np.array(foot), pitch)
        if duty.axis.any():
            yield _proposals(duty, sites, normals, np.cross(normals, duty.axis)[:, None], [0])
            continue
        ways = np.cross(normals[:, None], np.cross([*axes, duty.forces[:6].mean(axis=0)], normals[:, None]))
        main = ways[range(len(ways)), np.linalg.norm(ways[:, :3], axis=2).round(6).argmax(axis=1)]
        turned = [math.cos(a) * main + math.sin(a) * np.cross(normals, main) for a in np.radians(obliques)]
        more = np.stack([np.cross(normals, duty.at - sites), *turned], axis=1)
        yield _proposals(duty, sites, normals, np.concatenate([ways, more], axis=1), lands)


def _sites(surfaces: Surfaces, body: int, foot: Array, pitch: float) -> tuple[Array, Array, Array]:
    """Return points of a body's faces round the foot, the normal at each, and the nearest shape's axes.

    They are the nearest points to a lattice that is centred on that shape, so some lie along its middle lines.
    """
    shapes = surfaces.shapes[surfaces.shapes["body"] == body]
    outside = np.abs(np.einsum("ij,ijk->ik", foot - shapes["position"], shapes["rotation"])) - shapes["half"]
    shape = shapes[np.abs(outside.max(axis=1)).argmin()]
    axes, steps = shape["rotation"].T, np.array(list(product(range(-_STEPS, _STEPS + 1), repeat=3)))
    middle, found = (axes @ (foot - shape["position"]) / pitch).round(), []
    for point in shape["position"] + pitch * (middle + steps) @ axes:
        distance, site = nearest(surfaces, body, tuple(point))
        if 1e-6 < distance < pitch + 1e-6:
            found.append((site, (point - site) / distance))
    return *np.reshape(found, (-1, 2, 3)).transpose(1, 0, 2), axes


def _proposals(
    duty: Duty, sites: Array, normals: Array, ways: Array, lands: Sequence[float]
) -> Records[Fold]:
    """Return a plate with each foot and each land at each site, for a bend along each of that site's `ways`."""
    sizes = np.linalg.norm(ways, axis=2)
    site, way = np.nonzero(sizes > 1e-4)
    rows = np.c_[sites[site], normals[site], ways[site, way] / sizes[site, way, None]]
    _, distinct = np.unique(
        np.c_[rows[:, :6], rows[:, 6:] * rows[:, [7, 8, 6]], abs(rows[:, 6:])].round(4) + 0.0,
        axis=0,
        return_index=True,
    )
    sites, normals, along = np.split(rows[distinct], 3, axis=1)
    sides = (-1, 1) if duty.offset else (0,)
    options = np.array([(*each, *foot) for *each, foot in product((-1, 1), sides, lands, _FEET)])[..., None]
    grid = zeros(Fold, len(sites) * len(options)).reshape(len(options), -1)
    grid["site"], grid["normal"], grid["in_line"] = sites, normals, options[:, 4]
    grid["along"], grid["across"] = options[:, :1] * along, options[:, :1] * np.cross(normals, along)
    grid["tip"] = duty.at + options[:, 1:2] * duty.axis
    grid["land"], grid["spacing"], grid["width"] = (1e-3 * options[:, column] for column in (2, 3, 5))
    return cast("Records[Fold]", grid.ravel())


def _seated(folds: Records[Fold], duty: Duty, surfaces: Surfaces) -> Iterator[Records[Fold]]:
    """Yield batches of the plates that can sit on their link, about the lightest first. Most are never needed."""
    fit_folds(folds, duty, surfaces, False)
    sound = np.flatnonzero(np.isfinite(folds["mass"]))
    order = sound[np.argsort(folds["mass"][sound].round(7), kind="stable")]
    for first in range(0, len(order), _BATCH):
        fit_folds(batch := folds[order[first : first + _BATCH]], duty, surfaces, True)
        costs = (batch["mass"] * np.where(batch["flat"] > 0, _MILLING, 1.0)).round(7)
        if count := np.isfinite(costs).sum():
            yield batch[np.argsort(costs, kind="stable")[:count]]


@kernel
def _first_clear(nearby: Nearby, folds: Records[Fold], body: int, pieces: Records[Piece]) -> int:
    """Return the first plate that is clear, or -1. What was in one plate's way is tried first for the next."""
    last = 0
    for index, fold in enumerate(folds):
        for room in (ROUGH_PIECES, MOST_PIECES):
            found = obstacle(nearby, pieces[: lay_plate(fold, body, pieces[:room])], last)
            if found >= 0:
                last = found
                break
        else:
            return index
    return -1
