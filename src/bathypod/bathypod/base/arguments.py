"""Reads the numbers that a public function is given, from Python or as the text of its command's options."""

from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from typing import Any, TypeAlias, TypeVar, cast

from bathypod.base.errors import InputError, suggest
from bathypod.base.quantities import LEAST_BARE_PRESSURE, parse_quantity

Quantities: TypeAlias = str | Iterable[float | str]
"""Numbers in SI units, texts such as `"2 bar"`, or one text that has commas between them."""
NamedPressures: TypeAlias = Mapping[str, float] | Iterable[str | tuple[str, float]] | None
"""Pressures by the name of a channel, muscle, pair or group: a dict, pairs, or texts such as `"tri=4 bar"`."""

_Number = TypeVar("_Number", bound=float | None)


def in_si(given: _Number, unit: str, name: str) -> _Number:
    """Return a number or None as it is, and read anything else as a quantity, such as `"20 cm/s"`."""
    return cast(_Number, given if isinstance(given, Real | None) else parse_list([given], unit, name)[0])


def checked(
    given: _Number, unit: str, option: str, is_valid: Callable[[float], bool], wanted: str
) -> _Number:
    """Return a number in SI units, or None for None. One that is not valid is told that it must be `wanted`."""
    if given is None:
        return given
    if not is_valid(number := parse_list([given], unit, option)[0]):
        raise InputError(f"{option} must be {wanted}")
    return cast(_Number, number)


def check_count(name: str, value: Any, least: int, most: int) -> None:
    """Refuse an argument that is not a whole number within these bounds."""
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        raise InputError(f"{name} should be a whole number from {least} to {most}, not {value!r}")


def check_choice(name: str, value: Any, known: Iterable[str]) -> None:
    """Refuse an argument that is none of the `known` words, and suggest the nearest."""
    if value not in (words := list(known)):
        raise InputError(f"{name} {value}: {suggest(str(value), words)}")


def parse_list(given: Quantities | float, unit: str, option: str, count: int | None = None) -> list[float]:
    """Return finite numbers in SI units, of which there must be `count` if that is given."""
    parts = given.split(",") if isinstance(given, str) else _listed(given)
    if count is not None and len(parts) != count:
        raise InputError(f"{option}: expected {count} values separated by commas, but got {len(parts)}")
    plain = [part.tolist() if hasattr(part, "tolist") else part for part in parts]  # NumPy's become Python's.
    try:
        return [parse_quantity(part, unit, LEAST_BARE_PRESSURE) for part in plain]
    except InputError as error:
        raise InputError(f"{option}: {error}") from None


def parse_pressures(given: NamedPressures) -> list[tuple[str, float]]:
    """Return each name with its pressure in Pa, in the order given, since a later one overrides an earlier."""
    entries = [] if given is None else given.items() if isinstance(given, Mapping) else _listed(given)
    return [_named_pressure(entry) for entry in entries]


def _named_pressure(entry: object) -> tuple[str, float]:
    if isinstance(entry, tuple | list) and len(entry) == 2:
        name, given = entry
        # A program's whole number is in pascals however small it is, as in a scan over a `range`.
        pressure = float(given) if isinstance(given, Integral) else given
        return name, parse_list([pressure], "Pa", f"--pressure {name}")[0]
    name, equals, value = str(entry).rpartition("=")
    if not equals:
        raise InputError(f"--pressure {entry}: expected NAME=PRESSURE, such as tri=0.4MPa")
    if "," in value:
        raise InputError(f"--pressure {entry}: give one pressure, written with a decimal point")
    return name.strip(), parse_list(value, "Pa", f"--pressure {entry}")[0]


def _listed(given: object) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
