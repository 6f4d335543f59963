"""Position-controlled motors."""

from pydantic import Field

from bathypod.quantities import AngularDamping, AngularStiffness
from bathypod.settings.section import Section


class MotorGains(Section):
    """torque = stiffness (target - angle) - damping rate, within the URDF's effort limit."""

    stiffness: AngularStiffness = Field(gt=0)
    damping: AngularDamping = Field(ge=0)


class MotorSettings(MotorGains):
    """A motor on every joint."""

    joints: dict[str, MotorGains] = Field(default_factory=dict)
    """Other gains for single joints."""
