"""Draws each chain's margin, and the shape that it would buckle into when it is near to that."""

from dataclasses import dataclass

import numpy as np

from bathypod.robot.chains import Chain
from bathypod.robot.description import Robot
from bathypod.robot.kinematics import body_frames
from bathypod.stability.assessment import Verdict
from bathypod.views.chain_lines import link_lines, visible_bend
from bathypod.views.extent import Extent
from bathypod.views.markers.pieces import Label, Piece, Posture, Rod, as_points

STABLE, NEAR, BUCKLES, IDLE = (0.6, 1.0, 0.65), (1.0, 0.7, 0.1), (1.0, 0.25, 0.2), (0.8, 0.8, 0.8)
TEXT_HEIGHT = 0.026
"""A text's height is this share of the robot's size."""


@dataclass(frozen=True)
class ChainReport:
    """Holds what the monitor said of one chain. Its `mode` is by joint."""

    verdict: str
    margin: float
    near_buckling: bool
    mode: dict[str, float]
    shape: str


def chain_pieces(
    robot: Robot, chain: Chain, report: ChainReport | None, posture: Posture, extent: Extent
) -> list[Piece]:
    """The label stands over the chain, clear of the robot."""
    first = int(chain.joints.min()) + 1
    holder = int(robot.skeleton.bodies["parent"][first])
    place = posture.frames["position"][chain.joints + 1].mean(axis=0)
    place[:2] += 0.25 * (place - extent.centre)[:2]
    place[2] = extent.high[2] + 0.15 * extent.size
    text, colour = _caption(report)
    root, height = robot.skeleton.root_link, TEXT_HEIGHT * extent.size
    pieces: list[Piece] = [Label(chain.name, root, as_points(place), height, colour, f"{chain.name}\n{text}")]

    mode = np.array([report.mode.get(name, 0.0) if report else 0.0 for name in chain.joint_names])
    if colour in (NEAR, BUCKLES) and mode.any():
        angles = posture.angles.copy()
        angles[chain.joints] += visible_bend(mode / np.abs(mode).max())
        lines = link_lines(robot.skeleton.bodies, chain, body_frames(robot.skeleton.bodies, angles))
        # The line to the first joint is no part of the chain.
        frame, lines = posture.pin(holder, lines[1:])
        name = f"{chain.name} mode"
        pieces += [Rod(name, frame, as_points(line), 0.012 * extent.size, colour) for line in lines]
    return pieces


def _caption(report: ChainReport | None) -> tuple[str, tuple[float, ...]]:
    if report is None or report.verdict in (Verdict.STALE, Verdict.SLACK):
        return report.verdict if report else Verdict.STALE.value, IDLE
    margin = f"{report.margin:.3g} Nm/rad"
    if report.verdict != Verdict.STABLE:
        return f"{margin}\n{report.verdict}{': ' + report.shape if report.shape else ''}", BUCKLES
    return (f"{margin}\nnear buckling", NEAR) if report.near_buckling else (margin, STABLE)
