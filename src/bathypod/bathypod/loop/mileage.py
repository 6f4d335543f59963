"""How far a robot has come, and its means over a stretch of that. A run and its bag are both measured so."""

from typing import NamedTuple, Self

_LEAST_SPEED = 1e-3
"""Under this many m/s a robot is going nowhere, and has no cost per metre."""


class Mileage(NamedTuple):
    """The totals from the start up to one moment."""

    time: float
    distance: float
    """It is measured along the heading, and over a slope along that."""
    sideways: float
    """How far it has slid to the left of its own heading."""
    heading: float
    """It counts whole turns."""
    work: float
    air: float
    """It is in normal litres."""
    tilt: float
    """The most that it has leaned from the normal of the seabed under its feet."""


class Means(NamedTuple):
    """The mean rates of a `Mileage`'s totals."""

    speed: float
    sideways_speed: float
    yaw_rate: float
    power: float
    air_rate: float
    """It is in normal litres a second."""

    @classmethod
    def between(cls, start: Mileage, end: Mileage) -> Self:
        span = end.time - start.time
        return cls(*((after - before) / span for before, after in zip(start[1:-1], end[1:-1], strict=True)))

    def per_metre(self, rate: float) -> float | None:
        """Return a cost for each second as one for each metre, unless the robot went nowhere."""
        return rate / abs(self.speed) if abs(self.speed) > _LEAST_SPEED else None
