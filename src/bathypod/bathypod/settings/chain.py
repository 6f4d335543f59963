"""The planar chain of Ishikawa et al. with its pairs of muscles, and the named chains of any robot."""

import math
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from bathypod.base.quantities import (
    Angle,
    AngularDamping,
    AngularStiffness,
    Force,
    Length,
    Mass,
    Number,
    Torque,
)
from bathypod.settings.muscles import FrictionCoefficient, GaugePressure, LinkPoint, Mounting, Name
from bathypod.settings.section import Conflicts, Section

MAX_JOINTS = 256

Load = Annotated[Force, Field(ge=-1e9, le=1e9)]


class PlanarChain(Section):
    links: tuple[Annotated[Length, Field(ge=1e-4, le=10)], ...]
    """The length of each link, the fixed one first."""
    joint_names: tuple[Name, ...] | None = None
    """The joints' names; by default `joint1`, `joint2` and so on."""
    link_mass: Mass = Field(0.02, ge=1e-6, le=1e4)
    """The mass of each link, as a uniform rod. It must be given for any mount but `flat`."""
    link_diameter: Length = Field(0.008, ge=1e-5, le=10)
    """The diameter of the cylinder that displaces water."""
    mount: Literal["flat", "upright", "hanging", "cantilever"] = "flat"
    """How the chain stands to gravity. Flat, it bends in the horizontal plane; a cantilever's left side is up."""
    joint_limit: Angle = Field(math.pi / 2, gt=0, le=math.pi)
    """The angle of the stops, either way."""
    joint_stiffness: AngularStiffness = Field(0.0, ge=0, le=1e9)
    """The stiffness of a spring in each joint that is at rest when the chain is straight."""
    joint_damping: AngularDamping = Field(1e-4, ge=0, le=1e9)
    """The viscous damping in each joint."""
    joint_friction: Torque = Field(0.0, ge=0, le=1e9)
    """The dry friction torque in each joint."""
    tip_force: tuple[Load, Load] = (0.0, 0.0)
    """A force of fixed direction on the tip, along the fixed link and to its left. A push on the end is negative."""

    @field_validator("links", mode="before")
    @classmethod
    def _within_the_limit(cls, links: Any) -> Any:
        if isinstance(links, list) and not 1 < len(links) <= MAX_JOINTS + 1:
            raise ValueError(f"a chain has from 1 to {MAX_JOINTS} joints, and one link more than joints")
        return links

    def conflicts(self) -> Conflicts:
        if not len(self.joints) == len(set(self.joints)) == len(self.links) - 1:
            yield "joint_names", f"give {len(self.links) - 1} different names, one for each joint"

    @property
    def joints(self) -> tuple[str, ...]:
        return self.joint_names or tuple(f"joint{number}" for number in range(1, len(self.links)))


class PairSettings(Mounting):
    """Two like muscles, one on each side of a planar chain."""

    joints: tuple[int, int]
    """The first and the last joint that they span, counted from 1."""
    offset: Length = Field(ge=0, le=10)
    """The distance from the links' axis to each muscle."""
    e0: Length = Field(ge=0)
    """The distance from the first joint back to where the muscles start. It must fit on that link."""
    e1: Length = Field(ge=0)
    """The distance from the last joint on to where the muscles end."""
    height_gap: Length = Field(0.0, ge=0, le=10)
    """The distance between a muscle's ends, along the joints' axes."""
    left_pressure: GaugePressure | None = None
    """The left muscle's pressure, in place of `pressure`."""
    right_pressure: GaugePressure | None = None
    """The right muscle's pressure, in place of `pressure`."""


class LoadSettings(LinkPoint):
    """A force on a point, which keeps its direction as the chain moves. Its three parts add up."""

    force: tuple[Load, Load, Load] = (0.0, 0.0, 0.0)
    """A force in the root link's frame."""
    upward: Load = 0.0
    """A force against gravity, as the ground pushes on a foot."""
    weight_share: Number = Field(0.0, ge=0, le=10)
    """A force against gravity, as a share of the robot's weight in water."""


class NamedChain(Section):
    """Joints that are judged together, with all others held."""

    joints: tuple[Name, ...] = Field(min_length=1)
    """The joints' names."""
    loads: tuple[LoadSettings, ...] = ()
    """The forces that the chain carries."""

    def conflicts(self) -> Conflicts:
        if len(set(self.joints)) < len(self.joints):
            yield "joints", "a joint is repeated"


class SpringSettings(Section):
    stiffness: AngularStiffness = Field(ge=0, le=1e9)
    """The spring's torque per angle."""
    rest_angle: Angle = Field(0.0, ge=-100, le=100)
    """The angle at which the spring gives no torque."""


class Pin(Section):
    diameter: Length = Field(gt=0, le=0.5)
    """The pin's diameter, which is the bearing's bore."""
    friction: FrictionCoefficient
    """The bearing's coefficient of friction."""


class PinSettings(Pin):
    """Every joint that turns has a pin, whose friction grows with its load and adds to `joint_friction`."""

    joints: dict[str, Pin] = Field(default_factory=dict)
    """Other pins for single joints."""


def with_bench_defaults(document: Any) -> Any:
    """Returns a document whose planar chain is bolted down, with neither gravity nor water unless it asks.

    Asking for water or for a mount is asking for gravity, without which neither would act.
    """
    if not isinstance(document, dict) or not isinstance(document.get("chain"), dict):
        return document
    weightless = "water" not in document and document["chain"].get("mount", "flat") == "flat"
    return {"fixed_base": True, "water": {"density": 0}, **({"gravity": 0} if weightless else {}), **document}
