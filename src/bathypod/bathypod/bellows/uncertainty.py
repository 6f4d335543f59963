"""How wrong a computed pose may be.

An error is kept as a factor: a matrix with one column for each independent source, holding the error that
one standard deviation of that source makes. Its covariance is the factor times its transpose. Unlike
covariances, factors can be subtracted, which cancels the sources that two poses share.
"""

import numpy as np

from bathypod.base.records import Array
from bathypod.bellows.shape import Shape
from bathypod.settings.bellows import EstimatorSettings

PRESSURE_SOURCES = 3
"""This many of the first columns of a pose's factor are the pressures'. The rest are the model's."""


class PoseErrors:
    """The errors of pressure, of stiffness, and those that the model has no term for."""

    def __init__(self, settings: EstimatorSettings, length: float) -> None:
        position = length / 1000 if settings.position_error is None else settings.position_error
        self._stiffness = np.repeat([settings.axial_error, settings.bending_error], 3)
        self._unmodelled = np.diag(np.repeat([position, settings.angle_error], 3))

    def factor(self, shape: Shape, pressure_deviations: Array) -> Array:
        """Return the (6, 15) factor of the tip's position, and of its rotation about the base's axes."""
        parts = (
            shape.by_pressure * pressure_deviations,
            shape.by_stiffness * self._stiffness,
            self._unmodelled,
        )
        return np.concatenate(parts, axis=1)
