"""All that `bathypod stability` has found, and its JSON form."""

import math
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from bathypod.stability.assessment import Assessment, MuscleShare, assess, margin_shares
from bathypod.stability.friction import FrictionBand, friction_band
from bathypod.stability.statics import Statics
from bathypod.stability.sweeps import PressureLimit, StabilityMap
from bathypod.stability.tolerance import Tolerances, WorstCase, worst_case
from bathypod.vectors import Array

if TYPE_CHECKING:
    from bathypod.sim.release import Release
    from bathypod.stability.holding import Holding


@dataclass
class Findings:
    statics: Statics
    pressures: Array
    floor: float
    margins: dict[str, float]
    """Of every chain that was looked at. The rest is about the weakest."""
    assessment: Assessment
    shares: list[MuscleShare]
    passive_share: float
    band: FrictionBand | None = None
    worst: WorstCase | None = None
    limits: list[PressureLimit] = field(default_factory=list)
    holding: "Holding | None" = None
    chart: StabilityMap | None = None
    release: "Release | None" = None

    def by_channel(self, pressures: Array) -> dict[str, float]:
        """The pressures of the chain's own channels."""
        return {
            self.statics.robot.muscles.channel_names[each]: pressures[each] for each in self.statics.channels
        }

    def as_json(self) -> dict[str, Any]:
        found, chain = self.assessment, self.statics.chain
        answer: dict[str, Any] = {
            "chain": chain.name,
            "joints": chain.joint_names,
            "angles": self.statics.angles[chain.joints],
            "hessian": found.hessian,
            "minors": _finite(found.minors.values),
            "minor_signs": found.minors.signs.astype(int),
            "minor_log10": _finite(found.minors.log10),
            "margin": found.margin,
            "stable": found.stable,
            "verdict": found.verdict,
            "shape": found.shape,
            "mode": found.mode.angles,
            "growth_rate": found.mode.growth_rate if found.shape else 0.0,
            "equilibrium": found.equilibrium,
            "torque": found.torque,
            "muscles": [asdict(share) for share in self.shares],
            "passive_margin": self.passive_share,
            "chains": self.margins,
        }
        if self.statics.friction.any():
            answer["friction_band"] = self.band and asdict(self.band)
        if self.worst:
            answer["worst_case"] = asdict(self.worst) | {"pressures": self.by_channel(self.worst.pressures)}
        if self.limits:
            answer["limits"] = [asdict(limit) for limit in self.limits]
        if self.holding:
            best = self.holding.pressures
            answer["holding"] = asdict(self.holding) | {
                "pressures": None if best is None else self.by_channel(best)
            }
        if self.chart:
            answer["map"] = asdict(self.chart)
        if run := self.release:
            ending = {"time": run.times[-1], "deflection": run.deflections[-1]}
            answer["simulation"] = {"outcome": run.outcome, "shape": run.shape, **ending}
        return answer


def examine(chains: list[Statics], pressures: Array, tolerances: Tolerances | None, floor: float) -> Findings:
    margins = {statics.chain.name: statics.at(pressures).margin for statics in chains}
    statics = min(chains, key=lambda statics: margins[statics.chain.name])
    findings = Findings(
        statics, pressures, floor, margins, assess(statics, pressures), *margin_shares(statics, pressures)
    )
    if statics.friction.any():
        findings.band = friction_band(statics, pressures, findings.assessment.mode.angles)
    if tolerances:
        findings.worst = worst_case(statics, pressures, tolerances)
    return findings


def _finite(values: Array) -> list[float | None]:
    return [value if math.isfinite(value) else None for value in values.tolist()]
