"""A muscle as the kernels read it."""

import math

import numpy as np

from bathypod.settings.muscles import MAX_TABLE_ROWS, MuscleType
from bathypod.vectors import Record

MUSCLE = np.dtype(
    [
        ("rest_length", float),
        ("max_stretch", float),
        ("max_pressure", float),
        ("strength", float),  # Scales its force: 0.9 is a muscle 10 % weaker than its type.
        ("braid_area", float),  # pi D^2 / (4 sin^2 theta), of Schulte's law.
        ("braid_cosine_squared", float),
        ("elastic", float, 3),  # The tube's force, by powers of the strain.
        ("table_rows", np.int64),  # Of the spring law's max_contraction; none under Schulte's law.
        ("table_pressure", float, MAX_TABLE_ROWS),
        ("table_contraction", float, MAX_TABLE_ROWS),
        ("channel", np.int64),
        ("first_segment", np.int64),  # With end_segment: its slice of a robot's routes.
        ("end_segment", np.int64),
    ]
)


def muscle_record(kind: MuscleType, rest_length: float) -> Record:
    """A muscle of this type, not yet routed."""
    muscle = np.zeros(1, MUSCLE)[0]
    muscle["rest_length"], muscle["strength"] = rest_length, 1.0
    muscle["max_stretch"], muscle["max_pressure"] = kind.max_stretch, kind.max_pressure
    muscle["braid_area"] = math.pi / 4 * (kind.diameter / math.sin(kind.braid_angle)) ** 2
    muscle["braid_cosine_squared"] = math.cos(kind.braid_angle) ** 2
    muscle["elastic"] = kind.force_offset, kind.elastic_linear, kind.elastic_quadratic
    muscle["table_rows"] = len(kind.max_contraction)
    for row, (pressure, contraction) in enumerate(kind.max_contraction):
        muscle["table_pressure"][row], muscle["table_contraction"][row] = pressure, contraction
    return muscle
