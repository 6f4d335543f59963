"""What a gait is tuned for, and what it must keep to on the way."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from bathypod.studies.gait_quality import STEADY
from bathypod.studies.runs import Outcome

GoalName = Literal["speed", "energy", "air"]
MEASURES: dict[GoalName, str] = {"speed": "speed", "energy": "energy_per_metre", "air": "air_per_metre"}

_PENALTY = 3.0
_WORST = 100.0
_MAX_HEADING_CHANGE = 0.25


@dataclass(frozen=True)
class Limits:
    actuator_use: float = 1.0
    """Torques and joint speeds stay under this share of their limits."""
    irregularity: float = STEADY
    speed_error: float = 0.05
    """As a share of the command, where there is one."""
    margins: Mapping[str, float] = field(default_factory=dict)
    """The least buckling margin of each chain."""


@dataclass(frozen=True)
class Goal:
    name: GoalName
    speed: float | None = None
    """The speed to hold. Without one, the gait runs at its full drive."""

    def value(self, outcome: Outcome) -> float:
        """NaN for a run that has none."""
        return outcome.measures.get(MEASURES[self.name], math.nan)

    def cost(self, outcome: Outcome) -> float:
        """On a logarithmic scale, so that a difference of 0.01 is 1 %. Less is better."""
        value = self.value(outcome)
        if not value > 0:
            return _WORST
        return -math.log(value) if self.name == "speed" else math.log(value)

    def breaches(self, outcome: Outcome, limits: Limits) -> dict[str, float]:
        """Each way in which a run is unacceptable, with roughly the share by which it is."""
        if outcome.status != "ok" or not self.value(outcome) > 0:
            cause = {"fell": "it falls", "failed": outcome.error, "ok": "it does not go forward"}
            return {cause[outcome.status]: _WORST}
        found = outcome.measures
        excess = {
            "its strides are irregular": found.get("irregularity", 1.0) - limits.irregularity,
            "a joint's torque is at its limit": found["torque_use"] - limits.actuator_use,
            "a joint's speed is at its limit": found["rate_use"] - limits.actuator_use,
            "it loses its heading": abs(found["heading_change"]) - _MAX_HEADING_CHANGE,
        }
        if self.speed is not None:
            excess["it misses the speed"] = abs(found["speed"] / self.speed - 1) - limits.speed_error
        for chain, least in limits.margins.items():
            excess[f"{chain} comes too near buckling"] = 0.1 * (
                1 - found["min_margins"].get(chain, 0.0) / least
            )
        return {breach: size for breach, size in excess.items() if size > -1e-9}

    def penalised_cost(self, outcome: Outcome, limits: Limits) -> float:
        """A slope back to what is acceptable guides a search better than a wall."""
        return self.cost(outcome) + _PENALTY * sum(self.breaches(outcome, limits).values())
