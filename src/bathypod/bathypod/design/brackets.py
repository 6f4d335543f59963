"""Sizes the stud that holds an anchor, an eyelet or a pulley off its link."""

import math
from typing import NamedTuple

_PITCHES = {3: 0.5, 4: 0.7, 5: 0.8, 6: 1, 8: 1.25, 10: 1.5, 12: 1.75, 16: 2, 20: 2.5, 24: 3}
"""The coarse pitch of each metric thread, in mm (ISO 261)."""
STRESS = 450e6 / 1.5
"""The proof stress of A4-70 screws (ISO 3506-1) and of 2205 duplex plate (ASTM A240), over a factor of safety."""
STEEL = 8000.0
"""The density of stainless steel."""
ENGAGEMENT, EDGE = 1.5, 1.2
"""The depth of a thread in a link, and the least distance from its axis to the link's side, in diameters."""
LARGEST_STUD = 0.008
"""A plate is lighter than a thicker stud, and weakens its link less."""


class Bracket(NamedTuple):
    """A threaded stud or a screw of stainless steel, in SI units."""

    diameter: float
    pitch: float
    length: float = 0.0
    """How far it stands off the link."""
    is_strong: bool = True
    """Whether it bears its load. Only the largest thread may not."""

    @property
    def thread(self) -> str:
        return f"M{1e3 * self.diameter:g}"

    @property
    def root(self) -> float:
        """The thread's least diameter, d3 = d - 1.22687 P (ISO 898-1)."""
        return self.diameter - 1.22687 * self.pitch

    @property
    def drill(self) -> float:
        """The diameter of the tap drill, which is the thread's less its pitch, in tenths of a millimetre."""
        return 1e-3 * round(round(1e3 * (self.diameter - self.pitch), 2), 1)

    @property
    def depth(self) -> float:
        """The length of thread in the link."""
        return ENGAGEMENT * self.diameter

    @property
    def volume(self) -> float:
        """The water that it displaces outside the link."""
        return math.pi / 4 * self.diameter**2 * self.length

    @property
    def mass(self) -> float:
        return STEEL * math.pi / 4 * self.diameter**2 * (self.length + self.depth)


THREADS = [Bracket(1e-3 * size, 1e-3 * pitch) for size, pitch in _PITCHES.items()]


def bracket_size(load: float, length: float, torque: float = 0.0) -> Bracket:
    """Return the thinnest stud that bears this load, in any direction, at this length from the link.

    It is a cantilever on the thread's root, with the stress F / A + M / W. The load acts at least half a diameter
    from the link. A torque T about its axis makes the moment sqrt(M^2 + 0.75 T^2), after von Mises.
    """
    for stud in THREADS:
        moment = math.hypot(load * max(length, stud.diameter / 2), math.sqrt(0.75) * torque)
        stress = 4 / (math.pi * stud.root**2) * (load + 8 * moment / stud.root)
        if stress <= STRESS:
            break
    return stud._replace(length=length, is_strong=stress <= STRESS)
