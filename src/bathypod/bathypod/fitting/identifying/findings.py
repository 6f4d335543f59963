"""What a fit found, in the same terms whatever the data was."""

from dataclasses import dataclass, field
from typing import Any

from bathypod.base.problems import Problem
from bathypod.base.records import Array
from bathypod.fitting.table import LeftOut


@dataclass(frozen=True)
class FittedValue:
    """One value, in SI units. Its uncertainty takes all that was not fitted to be right."""

    unit: str
    given: float
    """The file's value."""
    value: float
    deviation: float
    interval: tuple[float, float]
    """The range that holds the truth 95 times in 100."""


@dataclass(frozen=True)
class SignalFit:
    """One signal, against the model before and after the fit."""

    name: str
    unit: str
    given_error: float
    """The RMS error of the file as it was."""
    held_out_error: float
    """The RMS error of the fit, on data that it did not see."""
    along_label: str = field(repr=False)
    along: Array = field(repr=False)
    measured: Array = field(repr=False)
    fitted: Array = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Findings:
    """What the fits have found. Each fit adds to these lists and tables."""

    problems: list[Problem] = field(default_factory=list)
    estimates: dict[str, FittedValue] = field(default_factory=dict)
    undetermined: list[str] = field(default_factory=list)
    """What the data cannot give. These keep the file's values."""
    offsets: dict[str, float] = field(default_factory=dict)
    """The force that was taken off each tow's readings."""
    errors: list[SignalFit] = field(default_factory=list)
    changes: dict[str, Any] = field(default_factory=dict)
    """The changes to the robot's file, by dotted key."""
    left_out: list[LeftOut] = field(default_factory=list)
