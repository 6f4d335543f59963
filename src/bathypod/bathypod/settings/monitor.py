"""The stability monitor."""

from typing import Annotated, Literal

from pydantic import Field

from bathypod.quantities import AngularStiffness, Duration, Pressure, in_unit
from bathypod.settings.section import Section


class MonitorSettings(Section):
    rate: Annotated[float, in_unit("Hz")] | None = Field(None, ge=5, le=1000)
    """Verdicts in a second of the measurements' time. By default there is one for each measurement."""
    warn_margin: AngularStiffness | None = Field(None, ge=0)
    """By default, 5 % of the stiffness that the muscles' stretch gives the chain's average joint."""
    angles: Literal["auto", "measured", "commanded"] = "auto"
    """With auto, a joint is taken to be at its target until its first measurement arrives."""
    vented_pressure: Pressure = Field(5000.0, ge=0)
    """A chain with no pressure above this is slack. Set it above the sensors' noise."""
    timeout: Duration = Field(0.5, gt=0, le=60)
    """How long a measurement may go without a newer one."""
    max_skew: Duration = Field(0.05, ge=0, le=60)
    """How far apart the stamps of an angle and a pressure may be, and still count as one instant."""
