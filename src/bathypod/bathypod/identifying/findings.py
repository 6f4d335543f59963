"""What a fit found, in the same terms whatever the data was."""

from dataclasses import dataclass, field
from typing import Any

from bathypod.base.records import Array


@dataclass(frozen=True)
class Estimate:
    """In SI units. Its uncertainty takes all that was not fitted to be right."""

    name: str
    unit: str
    given: float
    """By the file."""
    value: float
    deviation: float
    interval: tuple[float, float]
    """That holds the truth 95 times in 100."""


@dataclass(frozen=True)
class Check:
    """One signal, against the model before and after the fit."""

    name: str
    unit: str
    along: Array
    along_label: str
    measured: Array
    fitted: Array
    given_error: float
    """RMS, of the file as it was."""
    held_out_error: float
    """RMS, on data that the fit did not see."""
    level: float = 1.0
    """For the feet's forces, their measured sum over the fitted model's."""


@dataclass
class Findings:
    changes: dict[str, Any] = field(default_factory=dict)
    """To the robot's file, by dotted key."""
    estimates: list[Estimate] = field(default_factory=list)
    undetermined: list[str] = field(default_factory=list)
    """These keep the file's values."""
    offsets: dict[str, float] = field(default_factory=dict)
    """The force, in N, that was taken off each tow's readings."""
    checks: list[Check] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
