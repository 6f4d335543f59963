"""A muscle type of the catalogue, with where its numbers come from and how far they can be trusted."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bathypod.base.arguments import check_choice
from bathypod.base.errors import InputError
from bathypod.base.records import Array
from bathypod.muscle.laws import forces, muscle_record
from bathypod.settings.catalogue import catalogue
from bathypod.settings.muscles import MuscleType


@dataclass(frozen=True)
class CatalogueType:
    """A type that any file may name, in SI units. A generic one was never measured, and has no ranges and no error."""

    name: str
    settings: MuscleType
    source: str
    rest_lengths: list[float] | None = None
    """The least and the most that it was fitted on, as for the next two."""
    contractions: list[float] | None = None
    pressures: list[float] | None = None
    error: float | None = None
    """The worst RMS error on a muscle that it was not fitted to, as a share of that muscle's peak force."""

    def force(self, rest_length: ArrayLike, length: ArrayLike, pressure: ArrayLike) -> Array | float:
        """Return the pull in N, midway between filling and venting, at a gauge pressure. Arrays broadcast."""
        try:
            given = np.array(np.broadcast_arrays(rest_length, length, pressure, 0.0), float)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{self.name}: force takes numbers in SI units, or arrays of them: {error}"
            ) from None
        if not (np.isfinite(given).all() and (given[:2] > 0).all()):
            raise InputError(f"{self.name}: rest_length and length must be above zero, and pressure finite")
        return forces(muscle_record(self.settings, 1.0), *given.reshape(4, -1)).reshape(given.shape[1:])[()]


def muscle_type(name: str) -> CatalogueType:
    """Return a type of the catalogue, such as the measured `festo-10` or the generic `d5`."""
    check_choice("muscle type", name, catalogue())
    entry = dict(catalogue()[name])
    return CatalogueType(name, MuscleType.model_validate(entry.pop("type")), **entry)
