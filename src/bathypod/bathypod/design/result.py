"""What `bathypod design` gives for a robot with muscles: its figures, its parts list and its drawings."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

from bathypod.base.arguments import check_choice
from bathypod.base.errors import ComputationError
from bathypod.base.files import write_table, write_text
from bathypod.base.outputs import results_folder, save_figure
from bathypod.base.problems import Problem
from bathypod.base.results import Fact, answer_of
from bathypod.design.appendage_trials import AppendageResult, held_needs, try_appendages
from bathypod.design.budget import BudgetLine, TrimState, budget_facts, mass_budget, trim_states
from bathypod.design.load_lists import load_facts, load_tables
from bathypod.design.loads import Bearing, find_bearings, working_run
from bathypod.design.margins import MissionResult, judge_mission
from bathypod.design.mounts import find_holes, mount_notes
from bathypod.design.needs import find_needs
from bathypod.design.parts import MusclePart, ValvePart, muscle_parts, valve_parts
from bathypod.design.review import JointReview, review_joints
from bathypod.design.supply import store_facts
from bathypod.experiments.saving import PlotFormat
from bathypod.experiments.walk import walk
from bathypod.robot.description import Robot
from bathypod.trials.runner import Runner

_JOINTS_A_PAGE = 6


@dataclass(frozen=True)
class DesignResult:
    """A robot with muscles, in SI units. The figures up to `endurance` are a walk's, and a rig has none of them."""

    speed: float | None
    air_per_metre: float | None
    water_per_metre: float | None
    electric_power: float | None
    mean_flow: float | None
    peak_flow: float | None
    range: float | None
    endurance: float | None
    problems: list[Problem]
    supply: float
    """The least pressure of the supply, over the air; or of a pump, over the water."""
    wet_weight: float
    mass_budget: list[BudgetLine]
    trim: list[TrimState]
    muscles: list[MusclePart]
    valves: list[ValvePart]
    bearings: list[Bearing]
    appendages: list[AppendageResult]
    """Each neck, tail or arm that has a stated range or load; or a rig."""
    reserves: dict[str, float | None]
    """For each joint, the torque that it has over the torque that it needs."""
    robot: Robot = field(repr=False)
    """The robot with its muscles, which any other function takes."""
    joints: list[JointReview] = field(repr=False)
    command: float = field(repr=False)
    """The speed that it is designed for, which is less than was asked if it can go no faster."""
    mission: MissionResult | None = None
    """A walker's final trials and margins, if its file has a `design.mission`."""
    choice: str | None = None
    """Why a new design has its fluid and its kind of valve."""
    notes: tuple[str, ...] = ()
    _save: Callable[[str | Path], None] | None = field(default=None, repr=False)

    def save(self, path: str | Path) -> None:
        """Save the robot's file, with muscles in place of its motors."""
        if not self._save:
            raise self.robot.settings.error("muscles", "it had some already, so there is no design to save")
        self._save(path)

    def save_parts(self, folder: str | Path, *, plot_format: PlotFormat = "png", force: bool = False) -> None:
        """Save the page, the lists, the drawings and `summary.json`. It takes `force` to use a folder with files."""
        from bathypod.design.drawings import (
            joints_figure,
            save_drawings,
        )  # Only this needs Matplotlib and trimesh.
        from bathypod.design.page.page import save_page

        check_choice("plot_format", plot_format, get_args(PlotFormat))
        with results_folder(Path(folder).expanduser(), force, "design") as draft:
            self._save_lists(draft)
            save_page(self, *save_drawings(self.robot, self.muscles, draft, plot_format), draft)
            for page, first in enumerate(range(0, len(self.joints), _JOINTS_A_PAGE), start=1):
                figure = joints_figure(self.joints[first : first + _JOINTS_A_PAGE])
                save_figure(figure, draft / f"joints-{page}.{plot_format}", 110)
            write_text(draft / "summary.json", json.dumps(answer_of(self), indent=2) + "\n")

    def _save_lists(self, folder: Path) -> None:
        def mm(*lengths: float) -> list[float]:
            return [round(1e3 * length, 1) for length in lengths]

        def of_water(valve: ValvePart) -> list[float]:
            sizes = ((valve.vent_kv, 6e4), (valve.relief, 1e-5), (valve.cushion, 1e11))
            return [round(value * unit, 3) for value, unit in sizes if value is not None]

        has_water = self.robot.valves.has_water
        size = "Kv (L/min)" if has_water else "nominal flow (L/min)"
        more = ("vent Kv (L/min)", "relief (bar)", "cushion (mL/bar)") if has_water else ()
        lists = {
            ("muscle", "type", "diameter (mm)", "cut length (mm)", "rating (bar)", "valve", "tendon (mm)"): (
                [
                    m.name,
                    m.type,
                    *mm(m.diameter, m.cut_length),
                    m.rating / 1e5,
                    m.channel,
                    *mm(m.tendon_length),
                ]
                for m in self.muscles
            ),
            ("muscle", "link", "x (mm)", "y (mm)", "z (mm)", "bracket (mm)", "pulley (mm)"): (
                [m.name, each.link, *mm(*each.at, each.bracket, each.pulley_diameter or 0.0)]
                for m in self.muscles
                for each in m.anchors
            ),
            ("valve", "range (bar)", size, "hose (mm)", "hose bore (mm)", "kind", *more): (
                [
                    v.channel,
                    v.rating / 1e5,
                    round(6e4 * v.nominal_flow, 3),
                    *mm(v.hose_length, v.hose_bore),
                    v.kind,
                    *of_water(v),
                ]
                for v in self.valves
            ),
            ("joint", "lower stop (rad)", "upper stop (rad)", "reserve of torque"): (
                [j.name, j.angles[0], j.angles[-1], j.reserve and round(j.reserve, 2)] for j in self.joints
            ),
        }
        for name, table in zip(("muscles", "anchors", "valves", "joints"), lists.items(), strict=True):
            write_table(folder / f"{name}.csv", *table)
        for name, loads in load_tables(self.muscles, self.bearings).items():
            write_table(folder / f"{name}.csv", *loads)

    def facts(self) -> Iterator[Fact]:
        """Give the lines of the command's summary."""
        yield from (("note", note) for note in self.notes)
        for kind, diameter in {muscle.type: muscle.diameter for muscle in self.muscles}.items():
            cuts = [1e3 * muscle.cut_length for muscle in self.muscles if muscle.type == kind]
            span = " to ".join(dict.fromkeys(f"{cut:.0f}" for cut in (min(cuts), max(cuts))))
            sizes = f"{1e3 * diameter:.3g} mm across, cut to {span} mm"
            yield "muscles", f"{len(cuts)} of {kind}, {sizes}"
        brackets = [1e3 * anchor.bracket for muscle in self.muscles for anchor in muscle.anchors]
        yield "anchors", f"{len(brackets)}, on brackets of up to {max(brackets):.0f} mm"
        yield from load_facts(self.muscles, self.bearings)

        def size(flow: float) -> str:
            litres = 60_000 * flow
            number = f"{litres:.0f}" if litres >= 10 else f"{litres:.2g}"
            return f"Kv {number}" if self.robot.valves.has_water else number

        valves = Counter(
            f"{size(v.nominal_flow)} L/min{' (pairs of solenoids)' if v.kind == 'solenoid' else ''}, "
            f"on {v.hose_length:g} m of {1e3 * v.hose_bore:g} mm hose"
            for v in self.valves
        )
        yield from (("valves", f"{count} of {kind}") for kind, count in valves.items())
        yield from [("choice", self.choice)] if self.choice else []
        yield from store_facts(self.robot.settings)
        against = "from the pump" if self.robot.valves.has_water else "over the air, at this depth"
        yield "supply", f"at least {self.supply / 1e5:.1f} bar {against}"
        yield from budget_facts(self.mass_budget, self.trim)
        if self.speed is not None:
            yield "walks", f"{self.speed:.3f} m/s, weighing {self.wet_weight:.3g} N in water"
        for appendage in self.appendages:
            yield from appendage.facts()
        mean, peak = (60_000 * (flow or 0.0) for flow in (self.mean_flow, self.peak_flow))
        if self.water_per_metre is not None:
            flows = f"{mean:.3g} L/min, and {peak:.3g} at the peak"
            yield "water", f"{self.water_per_metre:.3g} L/m; {flows}; {self.electric_power:.3g} W"
        if self.air_per_metre is not None:
            flows = f"{mean:.3g} normal litres/min, and {peak:.3g} at the peak"
            yield "air", f"{self.air_per_metre:.3g} normal litres/m; {flows}"
        if self.range is not None and self.endurance is not None:
            store = "battery" if self.robot.valves.has_water else "tank"
            yield f"the {store} lasts", f"{self.endurance / 60:.1f} min, or {self.range:.0f} m"
        yield from self.mission.facts() if self.mission else ()


def review(robot: Robot, speed: float, runner: Runner, mission: MissionResult | None = None) -> DesignResult:
    """List the parts of a robot with muscles, and judge its joints by walks at this speed if it can walk.

    It is tried on its file's `design.mission`, unless the result of that is given.
    """
    walked = walk(robot, speed, series=True) if robot.legs and not robot.settings.fixed_base else None
    problems = [Problem("obstructed_muscle", text) for text in robot.obstructions(robot.stand)]
    problems += walked.problems if walked else []
    if walked and not mission and robot.settings.design.mission.model_fields_set:
        mission, missed = judge_mission(robot, speed, runner)
        problems += missed
    try:
        needs = find_needs(robot, speed, runner) if walked and walked.speed else None
    except ComputationError as error:
        needs = None
        problems.append(Problem("needs_unknown", f"The reserves are only those of standing: {error}"))
    appendages = try_appendages(robot, speed, runner)
    problems += [problem for each in appendages for problem in each.problems]
    runs = [
        *([walked.series] if walked and walked.series else []),
        *(run for each in appendages for run in each.runs),
    ]
    joints, run = review_joints(robot, needs or held_needs(appendages)), working_run(*runs) if runs else None
    keys = (
        "speed",
        "air_per_metre",
        "water_per_metre",
        "electric_power",
        "mean_flow",
        "peak_flow",
        "range",
        "endurance",
    )
    figures: dict[str, Any] = {key: getattr(walked, key, None) for key in keys}
    return DesignResult(
        **figures,
        problems=problems,
        supply=robot.valves.least_supply,
        wet_weight=robot.wet_weight,
        mass_budget=mass_budget(robot),
        trim=trim_states(robot),
        muscles=(muscles := muscle_parts(robot, run)),
        appendages=appendages,
        bearings=find_bearings(robot, run),
        valves=valve_parts(robot),
        reserves={joint.name: joint.reserve for joint in joints},
        robot=robot,
        joints=joints,
        command=speed,
        mission=mission,
        notes=tuple(mount_notes(robot, find_holes(robot, muscles))),
    )
