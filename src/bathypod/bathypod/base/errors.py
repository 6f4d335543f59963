"""The two ways in which Bathypod declines to answer."""

from collections.abc import Iterable
from difflib import get_close_matches


class BathypodError(Exception):
    """An error whose message is written for the user."""

    exit_code = 1


class InputError(BathypodError, ValueError):
    """A file, option or argument that cannot be right."""

    exit_code = 2


class ComputationError(BathypodError):
    """A computation on valid input that failed."""


class OffMapError(ComputationError):
    """A simulated robot has left the seabed that is known."""


def suggest(name: str, known: Iterable[str]) -> str:
    """Word the likely fix for an unknown name: the nearest known one, or else the valid ones."""
    names = list(known)
    if nearest := get_close_matches(name, names, n=1):
        return f"did you mean '{nearest[0]}'?"
    if not names:
        return "there are none"
    return "choose from " + ", ".join(names[:24]) + (", ..." if len(names) > 24 else "")
