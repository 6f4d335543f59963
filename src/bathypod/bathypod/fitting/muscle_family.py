"""The unknowns of a muscle's fit, and their bounds."""

import math
from typing import Any

import numpy as np

from bathypod.fitting.muscle_bench import MuscleBench
from bathypod.settings.muscles import Law, MuscleType
from bathypod.vectors import Array, Mask

_BRAID_ANGLES = (math.radians(15), math.radians(45))
_USUAL_BRAID_ANGLE = math.radians(20)
_TABLE_ROWS = 4


class Family:
    """The types that the data can tell apart, by unknowns of about unit size.

    The first unknown is the blocked force per pascal. It sets the diameter, given the braid's angle.
    """

    def __init__(self, bench: MuscleBench, taut: Mask, law: Law, angle: float | None, rating: float) -> None:
        self.law, self.max_pressure, self.force = law, rating, bench.forces.max()
        pressures, contractions = bench.pressures[taut], bench.contractions[taut]
        self.area = self.force / pressures.max()
        self.angle = angle or (_USUAL_BRAID_ANGLE if law == "spring" else None)
        if law == "spring":
            # Only a contracted muscle says where the force ends.
            telling = pressures[np.abs(contractions) > 0.2 * np.abs(contractions).max()]
            self.knots = np.unique(
                [float(f"{p:.2g}") for p in np.quantile(telling, np.linspace(0, 1, _TABLE_ROWS))]
            )
            self.knots = self.knots[self.knots >= 100]
            limits = [(0.01, 0.9)] * len(self.knots)
            self.starts = [np.r_[1.0, np.full(len(self.knots), most)] for most in (0.15, 0.35)]
        else:
            self.curved = len(np.unique(np.round(contractions / np.ptp(contractions) * 8))) > 2
            limits = [_BRAID_ANGLES, (-10.0, 0.0), (0.0, 1e3), (0.0, 1e4)]
            self.starts = [np.array([1.0, 0.4, -0.01, tube, 0.1]) for tube in (0.1, 5.0)]
        self.bounds = np.array([(1e-3, 1e3), *limits]).T

    def member(self, unknowns: Array) -> MuscleType:
        angle = self.angle or unknowns[1]
        diameter = (
            2
            * math.sin(angle)
            * math.sqrt(unknowns[0] * self.area / math.pi / (3 * math.cos(angle) ** 2 - 1))
        )
        own: dict[str, Any]
        if self.law == "spring":
            own = {"max_contraction": tuple(zip(self.knots, unknowns[1:], strict=True))}
        else:
            offset, linear, quadratic = self.force * unknowns[2:]
            own = {
                "force_offset": offset,
                "elastic_linear": linear,
                "elastic_quadratic": self.curved * quadratic,
            }
        return MuscleType.model_construct(
            law=self.law, diameter=diameter, braid_angle=angle, max_pressure=self.max_pressure, **own
        )
