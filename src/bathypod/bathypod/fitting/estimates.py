"""What the fits share: their statistics, and the form of a result that is pasted into a robot file."""

from dataclasses import dataclass, field

import numpy as np

from bathypod.base.problems import Problem
from bathypod.base.records import Array
from bathypod.fitting.table import LeftOut


@dataclass(frozen=True, eq=False)
class SettingsFit:
    """Settings that were fitted to data. Its text is `yaml` under comments, so all of it can be pasted into a file."""

    problems: list[Problem]
    """What of the settings cannot be trusted, although they fit."""
    rms_error: float
    left_out: list[LeftOut]
    yaml: str
    remarks: list[str] = field(repr=False)

    def __str__(self) -> str:
        problems = [f"PROBLEM: {problem}" for problem in self.problems]
        comments = [*problems, *(f"Left out: {rows}" for rows in self.left_out), *self.remarks]
        return "".join(f"# {' '.join(comment.splitlines())}\n" for comment in comments) + self.yaml


def rms(errors: Array) -> float:
    """Return the root mean square of some numbers, or of the lengths of some vectors."""
    return float(np.sqrt(np.sum(errors**2) / len(errors)))


def deviations(slopes: Array, prior: float, effects: Array) -> Array:
    """Return the standard deviations of some functions of a fit's unknowns, by the linearised covariance.

    That is (J^T J + I / prior^2)^-1, where J is `slopes`: the derivatives of the residuals, over their noise.
    `effects` has a row of derivatives for each function.
    """
    covariance = np.linalg.inv(slopes.T @ slopes + np.eye(slopes.shape[1]) / prior**2)
    return np.sqrt(np.einsum("ij,jk,ik->i", effects, covariance, effects))
