"""What the safety gate enforces, besides the URDF's limits."""

from pydantic import Field

from bathypod.quantities import Duration
from bathypod.settings.section import Section


class SafetySettings(Section):
    timeout: Duration = Field(0.15, ge=0.02, le=10)
    """How long an input may be silent before the gate stops the robot."""
