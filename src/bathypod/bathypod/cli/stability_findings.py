"""All that `bathypod stability` has found, as JSON and in words."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.table import Table

from bathypod.base.records import Array
from bathypod.cli.output import print_facts, stdout
from bathypod.stability.assessment import Assessment, MuscleShare, Verdict, assess, margin_shares
from bathypod.stability.friction import FrictionBand, friction_band
from bathypod.stability.statics import Statics
from bathypod.stability.sweeps import PressureLimit, Range, StabilityMap
from bathypod.stability.tolerance import Tolerances, WorstCase, worst_case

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

    @property
    def problems(self) -> list[str]:
        return self.statics.robot.obstructions(self.statics.angles)

    def by_channel(self, pressures: Array) -> dict[str, float]:
        """The pressures of the chain's own channels."""
        return {
            self.statics.robot.muscles.channel_names[each]: pressures[each]
            for each in self.statics.chain.channels
        }

    def as_json(self) -> dict[str, Any]:
        found, chain = self.assessment, self.statics.chain
        answer: dict[str, Any] = {
            "problems": self.problems,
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


Facts = Iterator[tuple[str, str]]

_MAX_LISTED = 12
_VERDICTS = {
    Verdict.STABLE: "stable",
    Verdict.BUCKLES: "not stable: it buckles",
    Verdict.NEUTRAL: "not stable: nothing resists the softest direction",
    Verdict.SLACK: "not stable: every muscle is slack",
}


def print_findings(findings: Findings) -> None:
    print_facts([*_verdict(findings), *_real_rig(findings), *_design(findings), *_release(findings)])
    if findings.shares:
        stdout.print("", _shares(findings))
    if findings.chart:
        stdout.print("\n".join(["", *_map_lines(findings.chart, findings.floor)]), soft_wrap=True)


def _verdict(findings: Findings) -> Facts:
    found, chain = findings.assessment, findings.statics.chain
    yield from (("problem", problem) for problem in findings.problems)
    if len(findings.margins) > 1:
        yield (
            "chains",
            _listed(f"{name} {margin:.4g}" for name, margin in findings.margins.items()) + " N m/rad",
        )
    yield "chain", f"{chain.name} ({_listed(chain.joint_names)})"
    if findings.shares and not any(findings.by_channel(findings.pressures).values()):
        yield "pressures", "are all zero in this chain; set them with --pressure NAME=P"
    yield "verdict", _VERDICTS[found.verdict] + ("" if found.equilibrium else ", but not in equilibrium")
    yield "margin", f"{found.margin:.4g} N m/rad"
    yield "minors", _listed(map(_power_of_ten, found.minors.signs, found.minors.log10))
    if found.shape:
        doubling = math.log(2) / max(found.mode.growth_rate, 1e-300)
        yield "shape", f"{found.shape} ({_numbers(found.mode.angles, '.2f')}), doubling in {doubling:.2g} s"
    if not found.equilibrium:
        yield (
            "torque",
            f"{_numbers(found.torque)} N m is unbalanced; the margin holds if something balances it",
        )
    if stretched := [f"{s.name} ({-100 * s.contraction:.1f} %)" for s in findings.shares if s.overstretched]:
        yield "overstretched", f"{_listed(stretched)}: past max_stretch; mount them with precontraction"


def _real_rig(findings: Findings) -> Facts:
    if band := findings.band:
        yield (
            "friction",
            f"holds it along the mode from ({_numbers(band.lower)}) to ({_numbers(band.upper)}) rad",
        )
    elif findings.statics.friction.any():
        yield "friction", "is less than the unbalanced torque, and does not hold this posture"
    if worst := findings.worst:
        verdict = (
            "stable throughout" if worst.bound > 0 else "not stable" if worst.margin <= 0 else "unproven"
        )
        yield (
            "worst margin",
            f"{worst.margin:.4g} N m/rad found, and none is below {worst.bound:.4g}: {verdict}",
        )


def _design(findings: Findings) -> Facts:
    goal = f"a margin over {findings.floor:g} N m/rad" if findings.floor else "a stable chain"
    for limit in findings.limits:
        text = f"{_ranges(limit.stable_ranges) or 'no pressure'} gives {goal}"
        if limit.buckling_pressure is not None and not findings.floor:
            text = f"buckles it at {limit.buckling_pressure / 1e3:.4g} kPa; {text}"
        yield f"limit of {limit.name}", text
    if not (holding := findings.holding):
        return
    label = f"to hold {holding.name}"
    if holding.pressures is not None:
        if holding.common_ranges:
            yield label, f"{_ranges(holding.common_ranges)} in all the others gives {goal}"
        best = _listed(f"{name} {p / 1e3:.4g}" for name, p in findings.by_channel(holding.pressures).items())
        yield (
            "" if holding.common_ranges else label,
            f"the best found is {holding.margin:.4g} N m/rad, at {best} kPa",
        )
    elif holding.bound is None:
        yield label, "no pressures of the others balance this posture"
    else:
        outcome = (
            "no pressures of the others give" if holding.answer == "impossible" else "found none that give"
        )
        yield label, f"{outcome} {goal}; the margin cannot pass {holding.bound:.3g} N m/rad"


def _release(findings: Findings) -> Facts:
    if run := findings.release:
        time, end = f"{run.times[-1]:.3g} s", _numbers(run.deflections[-1], ".2g")
        yield (
            "simulation",
            {
                "buckles": f"it buckles into a {run.shape}, reaching ({end}) rad in {time}",
                "returns": f"it returns, and stays within {np.abs(run.deflections).max():.2g} rad for {time}",
                "undecided": f"it has neither returned nor buckled in {time}; try a longer --duration",
                "stays": "it stays where it was nudged to, held by friction or pulled by nothing",
                "leaves": f"the unbalanced torque moves it, by ({end}) rad in {time}",
            }[run.outcome],
        )


def _shares(findings: Findings) -> Table:
    table = Table(box=None, pad_edge=False)
    table.add_column("muscle", overflow="fold")
    for heading in ("kPa", "contraction", "force (N)", "adds margin (N m/rad)"):
        table.add_column(heading, justify="right")
    shares = sorted(findings.shares, key=lambda share: float(f"{share.margin:.6g}"))
    for index, share in enumerate(shares):
        if min(index, len(shares) - 1 - index) < _MAX_LISTED:
            force, percent = (
                f"{share.force:.4g}" if share.force else "slack",
                round(100 * share.contraction, 1) + 0.0,
            )
            table.add_row(
                share.name, f"{share.pressure / 1e3:.4g}", f"{percent} %", force, f"{share.margin:+.4g}"
            )
        elif index == _MAX_LISTED:
            table.add_row(f"({len(shares) - 2 * _MAX_LISTED} more)")
    if findings.passive_share:
        table.add_row("springs and loads", "", "", "", f"{findings.passive_share:+.4g}")
    return table


def _map_lines(chart: StabilityMap, floor: float) -> Iterator[str]:
    across, upwards = chart.pressures
    yield f"{chart.names[1]} (kPa); # is {f'a margin over {floor:g}' if floor else 'stable'}"
    for row in np.linspace(len(upwards) - 1, 0, 11).round().astype(int):
        yield f"{upwards[row] / 1e3:7.0f} |" + "".join(np.where(chart.margins[:, row] > floor, "#", "."))
    yield f"{0:10}{across[-1] / 1e3:{len(across) - 1}.0f} {chart.names[0]} (kPa)"


def _power_of_ten(sign: float, log10: float) -> str:
    if sign == 0 or abs(log10) < 300:
        return f"{sign * 10**log10 + 0.0:.4g}"
    return f"{sign * 10 ** (log10 % 1):.4g}e{math.floor(log10):+d}"


def _ranges(ranges: list[Range]) -> str:
    """Rounded inwards, so that the printed ends hold too."""
    return " or ".join(
        f"{math.ceil(low / 100) / 10} to {math.floor(high / 100) / 10} kPa" for low, high in ranges
    )


def _numbers(values: Iterable[float], form: str = ".3g") -> str:
    return _listed(format(round(value, 12) + 0.0, form) for value in values)


def _listed(items: Iterable[str]) -> str:
    """Long lists lose their middle, which --json keeps."""
    words, half = list(items), _MAX_LISTED // 2
    return ", ".join(words if len(words) <= _MAX_LISTED else [*words[:half], "...", *words[-half:]])
