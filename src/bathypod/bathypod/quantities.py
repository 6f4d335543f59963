"""Values as users write them: a bare SI number, or a quantity such as `19.5 mm` or `3 bar`."""

import math
import re
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator

from bathypod.errors import InputError

if TYPE_CHECKING:
    import pint

GRAVITY = 9.81
"""m/s^2."""
ATMOSPHERE = 101_325.0
"""Pa."""

_QUANTITY = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(.*)")
# Names with small powers, multiplied or divided. Pint would also evaluate arithmetic, without bound.
_FACTOR = r"\(?(?:[^\W\d]++2?O?|[°%])(?:(?:\^|\*\*)-?\d)?\)?"
_UNIT = re.compile(rf"(?:1?/)?{_FACTOR}(?:(?: ?[*/·] ?| ){_FACTOR}){{0,7}}")


def parse_quantity(value: object, unit: str) -> float:
    """A finite number in `unit`, which is SI, or "" for a pure number."""
    number, written = _split(value)
    if written:
        number *= unit_factor(written, unit)
    elif unit == "Pa" and 0 < number < 100:
        raise InputError(
            f"{number:g} would be pascals, which looks like a forgotten unit; "
            f"write '{number:g} bar', '{number:g} kPa' or '{number:g} MPa'"
        )
    if not math.isfinite(number):
        raise InputError(f"{value} is not a finite number")
    return number


@cache
def unit_factor(written: str, unit: str) -> float:
    """How many of `unit` make one of the unit that the user wrote."""
    if written == unit:
        return 1.0
    if not _UNIT.fullmatch(written):
        raise InputError(f"'{written}' is not a unit")
    registry = _registry()
    try:
        one = registry.Quantity(1.0, registry.parse_units(written))
    except Exception:  # Pint's parser raises half a dozen unrelated types.
        raise InputError(f"'{written}' is not a unit that we know") from None
    # Pint counts an angle as a pure number, so it would take "5 %" for one.
    is_angle = one.to_root_units().units == registry.radian
    if not one.is_compatible_with(unit) or (unit in ("", "rad") and is_angle != (unit == "rad")):
        wanted = f"a unit like {unit}" if unit else "a plain number"
        raise InputError(f"'{written}' has the wrong dimension; use {wanted}")
    return float(one.m_as(unit))


def in_unit(unit: str) -> BeforeValidator:
    """Marks a settings field as a quantity: `Annotated[float, in_unit("m")]`."""
    return BeforeValidator(lambda value: parse_quantity(value, unit))


def _split(value: object) -> tuple[float, str]:
    text = " ".join(str(value).replace("\N{MINUS SIGN}", "-").split())
    match = _QUANTITY.fullmatch(text) if isinstance(value, str | int | float) else None
    if match is None:
        raise InputError(f"expected a number, with or without a unit, but got '{text[:40]}'")
    if re.match(r"[,_']?\d", match[2]):
        raise InputError(f"'{text}' is not one number; write it with a decimal point and no separators")
    return float(match[1]), match[2]


@cache
def _registry() -> "pint.UnitRegistry[Any]":
    import pint  # A third of a second, which files of bare numbers never need.

    registry: pint.UnitRegistry[Any] = pint.UnitRegistry(on_redefinition="ignore")
    registry.define("Nm = newton * meter")  # Pint's own Nm is a count of yarn.
    return registry


Number = Annotated[float, in_unit("")]
Length = Annotated[float, in_unit("m")]
Volume = Annotated[float, in_unit("m^3")]
Angle = Annotated[float, in_unit("rad")]
Duration = Annotated[float, in_unit("s")]
Mass = Annotated[float, in_unit("kg")]
Density = Annotated[float, in_unit("kg/m^3")]
Speed = Annotated[float, in_unit("m/s")]
AngularSpeed = Annotated[float, in_unit("rad/s")]
Acceleration = Annotated[float, in_unit("m/s^2")]
Force = Annotated[float, in_unit("N")]
Torque = Annotated[float, in_unit("N*m")]
Pressure = Annotated[float, in_unit("Pa")]
Stiffness = Annotated[float, in_unit("N/m")]
Damping = Annotated[float, in_unit("N*s/m")]
AngularStiffness = Annotated[float, in_unit("N*m/rad")]
AngularDamping = Annotated[float, in_unit("N*m*s/rad")]
