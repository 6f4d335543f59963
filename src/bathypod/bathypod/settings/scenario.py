"""Scripted events for a simulated run."""

from pydantic import Field

from bathypod.quantities import Duration, Torque
from bathypod.settings.muscles import GaugePressure
from bathypod.settings.section import Section


class Nudge(Section):
    joint: str
    torque: Torque
    start: Duration = Field(ge=0)
    duration: Duration = Field(0.1, ge=0.01)


class Scenario(Section):
    """Times count from the start of the run."""

    start: Duration = Field(0.0, ge=0)
    pressures: dict[str, GaugePressure] = Field(default_factory=dict)
    """Manual pressures that are asked for from `start` on, by channel, muscle, pair or group."""
    nudge: Nudge
