"""Leading principal minors, as signs and logarithms, since they scale like stiffness^k."""

import math
from dataclasses import dataclass

import numpy as np

from bathypod.base.compiled import kernel
from bathypod.base.records import Array


@dataclass(frozen=True)
class Minors:
    signs: Array
    log10: Array
    """Of each magnitude; -inf for a minor of zero."""

    @property
    def values(self) -> Array:
        """NaN where a minor is too large or too small for a float."""
        fits = (np.abs(self.log10) < 307) | (self.signs == 0)
        return self.signs * 10 ** np.where(fits, self.log10, np.nan)


def leading_minors(hessian: Array) -> Minors:
    signs, logs = np.empty(len(hessian)), np.empty(len(hessian))
    _triangulate(np.array(hessian, float), signs, logs)
    return Minors(signs, logs)


@kernel
def _triangulate(rows: Array, signs: Array, logs: Array) -> None:
    """Rotate each row in turn into those above it, which leaves every leading block's determinant as it was.

    Elimination would be cheaper, but it cannot pivot here, and so breaks down at a minor near zero.
    """
    for last in range(len(rows)):
        for row in range(last):
            if rows[last, row] != 0:
                radius = math.hypot(rows[row, row], rows[last, row])
                cosine, sine = rows[row, row] / radius, rows[last, row] / radius
                for column in range(row, len(rows)):
                    upper, lower = rows[row, column], rows[last, column]
                    rows[row, column] = cosine * upper + sine * lower
                    rows[last, column] = cosine * lower - sine * upper
        signs[last], logs[last] = 1.0, 0.0
        for row in range(last + 1):
            signs[last] *= np.sign(rows[row, row])
            logs[last] += math.log10(abs(rows[row, row]))
