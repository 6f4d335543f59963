"""Which way a URDF's root link faces."""

from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from bathypod.base.records import Array
from bathypod.settings.section import KeyedError, Section

Axis = Literal["x", "y", "z", "-x", "-y", "-z"]

DIRECTIONS: dict[str, Array] = dict(
    zip(("x", "y", "z", "-x", "-y", "-z"), np.r_[np.eye(3), -np.eye(3)], strict=True)
)


class Axes(Section):
    forward: Axis = "x"
    """The root link's axis that points forward."""
    up: Axis = "z"
    """The one that points up."""

    @property
    def vectors(self) -> tuple[Array, Array]:
        return DIRECTIONS[self.forward], DIRECTIONS[self.up]

    @model_validator(mode="after")
    def _square(self) -> Self:
        if self.forward[-1] == self.up[-1]:
            raise KeyedError("forward", f"cannot be along {self.up}, which is up")
        return self
