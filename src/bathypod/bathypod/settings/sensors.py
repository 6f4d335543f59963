"""The simulated robot's sensors."""

from bathypod.settings.section import Section


class SensorSettings(Section):
    velocity: bool = False
    """Whether it measures its velocity over the ground, as a Doppler log does."""
