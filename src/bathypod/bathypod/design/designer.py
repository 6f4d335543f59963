"""Turns a robot that walks on motors into one that walks on muscles."""

import json
import re
from collections.abc import Container, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from bathypod.base.arguments import checked
from bathypod.base.errors import ComputationError, InputError
from bathypod.base.files import scratch_folder
from bathypod.base.results import Progress, log
from bathypod.design.brief import at_its_depth
from bathypod.design.budget import budget_notes
from bathypod.design.catalogue import catalogue_notes
from bathypod.design.checks import check_design, check_sea
from bathypod.design.mounts import find_holes, mount_notes
from bathypod.design.parts import muscle_parts
from bathypod.design.result import DesignResult, review
from bathypod.design.rigs import design_rig, is_bolted
from bathypod.design.search import Design, find_design
from bathypod.importing.draft import comment
from bathypod.importing.importer import ImportResult, import_with
from bathypod.robot.description import Robot, as_robot, as_settings, build_robot
from bathypod.settings.bundled import find_file
from bathypod.settings.model import URDF_SUFFIXES, load_settings
from bathypod.settings.overrides import Overrides, override_texts
from bathypod.settings.yaml_text import read_yaml
from bathypod.trials.envelope import (
    USUAL_WALKS,
)
from bathypod.trials.runner import Runner
from bathypod.trials.variants import (
    RobotFile,
    dotted_keys,
    overridden_keys,
    robot_path,
    value_at,
)

_OF_MOTORS = re.compile(r"motors|gait\.\w+\.(envelope|refused|calibration)|links$|parts$|design\.mission")
"""The keys of a file that hold only for its motors, and those that a design only adds to."""


def design_muscles(
    robot: Robot | str | Path,
    overrides: Overrides = (),
    *,
    speed: float = 0.12,
    muscles: Iterable[str | Path] | str | Path = (),
    search: bool | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> DesignResult:
    """Give a robot muscles in place of its motors, for its mission at `speed`, as `bathypod design` does.

    A chain, or a robot with a fixed base, gets them for a range and a load, in place of any that it has.
    A URDF is imported first. `muscles` limits the choice to these types, or to those in files that `fit` wrote.
    Values that the `overrides` give are kept. It raises ComputationError if nothing fits.
    A robot that has muscles already is only listed and judged. `search=True` refuses such a walker, and `search=False`
    refuses any other.
    """
    speed = checked(speed or 0.0, "m/s", "--speed", lambda value: 0 < value <= 5, "above 0 and at most 5 m/s")
    chosen = _muscle_choice([muscles] if isinstance(muscles, str | Path) else muscles or ())
    texts, imported = override_texts(overrides) + chosen, None
    with Runner(jobs, progress=progress) as runner:
        runner.expect(2 * USUAL_WALKS, end=0.25)
        is_urdf = not isinstance(robot, Robot) and find_file(robot).suffix.lower() in URDF_SUFFIXES
        if is_urdf and is_bolted(settings := as_settings(robot, texts)):
            texts += [] if settings.fixed_base else ["fixed_base=true"]
        elif is_urdf and search is not False:
            check_sea(settings)
            check_design(build_robot(settings))
            log.info("importing it, with motors")
            imported = import_with(runner, find_file(str(robot)), texts, every_gait=False)
            if imported.failure:
                raise ComputationError(f"the robot does not walk even on motors: {imported.failure}")
        given = imported.robot if imported else as_robot(robot, texts, awaits_muscles=True)
        if given.settings.fixed_base and given.settings.design.mission.model_fields_set:
            raise given.settings.error(
                "design.mission", "is for a robot that walks, and this one is bolted down"
            )
        check_sea(given.settings)
        if given.muscles.names and not (search or (chosen and search is None)):
            return review(at_its_depth(given), speed, runner)
        if search is False:
            raise InputError(f"{given.settings.source} has no muscles; give -o FILE to design some")
        check_design(given)
        kept = overridden_keys(texts)
        if given.settings.fixed_base:
            changes, remarks = design_rig(given, runner)
            found, purpose = Design(changes, 0.0, remarks), "the bench"
        else:
            found = find_design(given, speed, kept, runner)
            purpose = f"{found.speed:.3g} m/s"
        file = RobotFile(given.settings, found.changes)
        notes = (*found.notes, *_replaced(file, kept if imported else dotted_keys(given.settings.document)))
        notes += tuple(catalogue_notes(muscle_parts(file.robot), given.settings))
        notes += tuple(budget_notes(given.settings, file.robot))
        notes += tuple(mount_notes(file.robot, find_holes(file.robot, muscle_parts(file.robot))))
        heading = f"Written by `bathypod design`, for {purpose}. It was tried only in simulation."
        said = [heading, *(imported.notes if imported else ()), *filter(None, [found.choice]), *notes]
        header = "".join(map(comment, said))
        save = partial(_save, replace(file, header=header), imported)
        result = review(file.robot, found.speed, runner, found.mission)
        return replace(result, choice=found.choice, notes=notes, _save=save)


def _muscle_choice(choices: Iterable[str | Path]) -> list[str]:
    """Return the overrides that limit a design to these types, or to those in these files."""
    names, texts = [], []
    for choice in choices:
        if Path(choice).suffix.lower() not in (".yaml", ".yml"):
            names.append(str(choice))
            continue
        types = read_yaml(Path(choice)).get("muscle_types")
        if not (types and isinstance(types, dict)):
            raise InputError(f"--muscle {choice}: it has no muscle_types; `bathypod fit` prints some")
        names += types
        texts += [f"muscle_types.{name}={json.dumps(kind)}" for name, kind in types.items()]
    return [*texts, f"design.muscles={json.dumps(names)}"] if names else []


def _replaced(file: RobotFile, own: Container[str]) -> list[str]:
    """Return a note on those of the user's `own` values that the design has replaced."""
    changed = []
    for key in (key for key in file.changes if key in own and not _OF_MOTORS.match(key)):
        if (old := value_at(file.given, key)) != (new := value_at(file.robot.settings, key)):
            is_number = isinstance(old, float) and isinstance(new, float)
            changed.append(f"{key} from {old:g} to {new:g}" if is_number else key)
    return [f"It changed {', '.join(changed)}."] if changed else []


def _save(file: RobotFile, imported: ImportResult | None, path: str | Path) -> None:
    """Save a design. One from a URDF starts from the importer's file, for the sake of its comments."""
    with scratch_folder(robot_path(path).resolve().parent) as scratch:
        if imported:
            imported.save(scratch / "motors.yaml")
            file = replace(file, given=load_settings(scratch / "motors.yaml"))
        file.save(path)
