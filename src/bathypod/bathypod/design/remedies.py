"""Finds a change with which a robot that no muscles fit does get a design, by searching again with each in turn."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

from bathypod.base.errors import BathypodError, ComputationError
from bathypod.base.results import log
from bathypod.design.mission import amount, rounded, shown, with_defaults
from bathypod.robot.description import Robot
from bathypod.settings.design import JointDesign
from bathypod.settings.model import Settings
from bathypod.settings.obstacles import LEAST_HEIGHT
from bathypod.settings.overrides import ABSENT
from bathypod.trials.variants import Changes, variant, written

Found = TypeVar("Found")

_BOUNDS = "bracket", "cut_length", "moment_arm", "pulleys", "two_joints", "reserve", "muscles", "range"
"""The keys of `design` that narrow a search, in the order in which they are left out."""
_LOADS = "step", "payload", "current", "waves", "slope", "endurance"
_SHARES = 0.5, 0.2
"""The shares of the user's loads that are tried. A default gives way only to the first."""


class MisfitError(ComputationError):
    """No muscles fit. If the trouble is only that they are of too many `kinds`, that is their number."""

    def __init__(self, sentence: str, kinds: int = 0) -> None:
        super().__init__(sentence)
        self.kinds = kinds


class Remedy(NamedTuple):
    changes: Changes
    is_default: bool = False
    """Whether it changes nothing that the user gave."""

    def __str__(self) -> str:
        sets = " ".join(f'--set "{key}={new}"' for key, new in self.changes.items() if new is not ABSENT)
        gone = " and ".join(key for key, new in self.changes.items() if new is ABSENT)
        return ", and ".join(filter(None, [sets and f"with {sets}", gone and f"without {gone}"]))


def remedied(search: Callable[[Robot], Found], robot: Robot) -> tuple[Found, Changes, list[str]]:
    """Return what a search finds, the defaults that had to give way for it, and a note on those.

    What the user gave never gives way. The error then names the first change with which the whole search succeeded.
    """
    try:
        return search(robot), {}, []
    except MisfitError as error:
        lack, remedies = str(error), list(_remedies(robot, error.kinds))
    log.info(lack)
    for remedy in remedies:
        log.info(f"trying again {remedy}")
        try:
            found = search(variant(robot.settings, remedy.changes))
        except BathypodError:
            continue
        if remedy.is_default:
            return (
                found,
                remedy.changes,
                [f"{lack} So it was designed {remedy}, in place of the defaults."],
            )
        raise ComputationError(f"no muscles were found. {lack} A design was found {remedy}.")
    tried = "".join(f" Nor was a design found {remedy}." for remedy in remedies)
    raise ComputationError(
        f"no muscles were found. {lack}{tried} Longer links, more room between them or narrower `stops` may help."
    )


def _remedies(robot: Robot, kinds: int) -> Iterator[Remedy]:
    """Yield the changes that are worth a search, the least first."""
    design = robot.settings.design
    if kinds:
        yield Remedy({"design.kinds": kinds}, "kinds" not in design.model_fields_set)
    if eased := _mission(robot, _SHARES[0], of_defaults=True):
        yield Remedy(eased, is_default=True)
    lifted = [dict.fromkeys(keys, ABSENT) for name in _BOUNDS if (keys := _given(robot.settings, name))]
    free: Changes = {key: ABSENT for each in lifted for key in each}
    lighter = [loads for share in _SHARES if (loads := _loads(robot, share))]
    changes = [*lifted, *lighter, free, *(free | loads for loads in lighter[-1:])]
    yield from (Remedy(each) for at, each in enumerate(changes) if each and each not in changes[:at])


def _given(settings: Settings, name: str) -> dict[str, Any]:
    """Return each value that the user gave to a key of `design`, for all joints or for one."""
    sections: dict[str, JointDesign] = {"design": settings.design}
    sections |= {f"design.joints.{joint}": own for joint, own in settings.design.joints.items()}
    return {
        f"{path}.{name}": getattr(own, name)
        for path, own in sections.items()
        if name in own.model_fields_set and getattr(own, name) is not None
    }


def _loads(robot: Robot, share: float) -> Changes:
    """Return this share of each load that the user gave."""
    forces = _given(robot.settings, "tip_load") | {
        "design.budget.wet_weight": robot.settings.design.budget.wet_weight
    }
    lighter = {key: written(share * force, "N", 2) for key, force in forces.items() if force}
    return lighter | _mission(robot, share, of_defaults=False)


def _mission(robot: Robot, share: float, *, of_defaults: bool) -> Changes:
    """Return this share of those parts of a walker's mission that are defaults, or of those that the user gave."""
    if robot.settings.fixed_base:
        return {}
    given, mission, changes = robot.settings.design.mission, with_defaults(robot), Changes()
    for key in (key for key in _LOADS if (getattr(given, key) is None) == of_defaults):
        less = rounded(key, share * amount(mission, key), 2)
        if less >= LEAST_HEIGHT and not (key == "waves" and of_defaults):  # Those are the file's own sea.
            changes[f"design.mission.{'waves.height' if key == 'waves' else key}"] = shown(key, less)
    return changes
