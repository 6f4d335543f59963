"""The robot's sensors. Noise, delay and dropouts are the simulator's; each noise is one standard deviation."""

from pydantic import Field

from bathypod.quantities import Angle, AngularSpeed, Duration, Number, Pressure, Speed
from bathypod.settings.section import Section


class SensorSettings(Section):
    velocity: bool = False
    """Whether it measures its velocity over the ground, as a Doppler log does."""

    angle_noise: Angle = Field(0.0, ge=0, le=1)
    rate_noise: AngularSpeed = Field(0.0, ge=0, le=10)
    """Of the joints' rates and of the gyroscope."""
    orientation_noise: Angle = Field(0.0, ge=0, le=0.5)
    velocity_noise: Speed = Field(0.0, ge=0, le=10)
    pressure_noise: Pressure = Field(0.0, ge=0, le=1e6)
    delay: Duration = Field(0.0, ge=0, le=1)
    """Rounded up to whole ticks. It comes on top of the tick that a command takes."""
    dropout: Number = Field(0.0, ge=0, lt=1)
    """The share of ticks whose messages the simulator's node loses, when it runs on the wall clock."""
    seed: int = Field(0, ge=0)
