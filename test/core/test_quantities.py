import math

import pytest

from bathypod.errors import InputError
from bathypod.quantities import parse_quantity


@pytest.mark.parametrize(
    ("text", "unit", "value"),
    [
        ("19.5 mm", "m", 0.0195),
        ("3bar", "Pa", 3e5),
        ("3e5", "Pa", 3e5),
        ("0", "Pa", 0),
        ("\N{MINUS SIGN}90°", "rad", -math.pi / 2),
        ("2\N{NO-BREAK SPACE}mm²", "m^2", 2e-6),
        ("1 Nm/deg", "N*m/rad", 180 / math.pi),
        ("17 %", "", 0.17),
    ],
)
def test_a_quantity_is_read_in_si(text, unit, value):
    assert parse_quantity(text, unit) == pytest.approx(value)


@pytest.mark.parametrize(
    ("text", "unit", "cause"),
    [
        ("3", "Pa", "forgotten unit"),
        ("3 kg", "m", "wrong dimension"),
        ("5 %", "rad", "wrong dimension"),
        ("19,5 mm", "m", "decimal point"),
        ("3 barg", "Pa", "not a unit"),
        ("1 m**9**9**9", "m", "not a unit"),
        ("1e999", "m", "finite"),
        (True, "m", "expected a number"),
        (None, "m", "expected a number"),
    ],
)
def test_a_doubtful_quantity_is_refused(text, unit, cause):
    with pytest.raises(InputError, match=cause):
        parse_quantity(text, unit)
