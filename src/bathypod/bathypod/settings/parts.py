"""The parts that a robot carries besides its URDF, and what a design is told of them."""

from typing import Annotated, Literal

from pydantic import Field

from bathypod.base.quantities import Angle, Density, Force, Length, Mass, Volume
from bathypod.settings.muscles import LinkPoint, Name
from bathypod.settings.section import Conflicts, Section

Extent = Annotated[Length, Field(ge=1e-4, le=100)]
Equipment = Literal[
    "valves",
    "electronics",
    "hoses",
    "brackets",
    "tank",
    "plumbing",
    "pump",
    "accumulator",
    "battery",
    "housings",
]


class PartSettings(LinkPoint):
    """A part is fixed to a link, with its centre `at` a point. With no shape it is a point, which touches nothing."""

    mass: Mass = Field(ge=0, le=1e5)
    """The part's mass, as weighed in air."""
    volume: Volume = Field(0.0, ge=0, le=100)
    """The water that a part with no shape displaces. One inside a sealed hull displaces none."""
    box: tuple[Extent, Extent, Extent] | None = None
    """The sides of a box. As any shape, it has drag, meets the ground, and displaces water outside the others."""
    cylinder: tuple[Extent, Extent] | None = None
    """The diameter and the length of a cylinder, which lies along x."""
    rpy: tuple[Angle, Angle, Angle] = (0.0, 0.0, 0.0)
    """How the shape is turned in the link's frame."""
    holds_air: bool = False
    """Whether this is the cylinder of `valves.tank`. The mass of that air is then added to the part's."""
    group: Name | None = None
    """The line of the mass budget that counts the part. By default it has a line of its own."""
    source: str = Field("", max_length=400)
    """Where its figures come from, for the mass budget."""

    @property
    def has_shape(self) -> bool:
        return bool(self.box or self.cylinder)

    def conflicts(self) -> Conflicts:
        if self.box and self.cylinder:
            yield "cylinder", "give this or a box, not both"
        if self.has_shape and self.volume:
            yield "volume", "follows from the part's shape; give only one of them"
        if any(self.rpy) and not self.has_shape:
            yield "rpy", "turns only a box or a cylinder; take it away"


class Weighed(Section):
    """Your own figures for a line of the budget, for all its parts together. Give 0 for what the URDF has already."""

    mass: Mass | None = Field(None, ge=0, le=1e4)
    """Their mass in air. A tank's is that of the empty cylinder."""
    volume: Volume | None = Field(None, ge=0, le=10)
    """The water that they displace, or for parts that must stay dry, the room that they take."""


class BudgetSettings(Section):
    """These say what a design takes out of the robot, what its parts weigh, and how it is trimmed."""

    taken_out: dict[str, Annotated[Mass, Field(ge=0)]] = Field(default_factory=dict)
    """The mass that leaves each link, such as its motor's. In a link's name, `*` stands for any text."""
    parts: dict[Equipment, Weighed] = Field(default_factory=dict)
    """Your own figures for `valves`, `electronics`, `hoses`, `brackets`, `tank`, `plumbing`, `pump`, `accumulator`,
    `battery` or `housings`."""
    room: Volume = Field(0.0, ge=0, le=100)
    """The dry room that is free inside the trunk. Whatever must stay dry and does not fit there goes in housings."""
    wet_weight: Force | None = Field(None, gt=0, le=1e6)
    """The weight in water to trim to, with the tank empty. By default it is that of the robot on its motors, or
    more if its mission calls for that, or less if no muscles fit."""
    foam_density: Density | None = Field(None, ge=10, le=900)
    """The density of the buoyancy foam. By default it is that of a foam for the depth."""
