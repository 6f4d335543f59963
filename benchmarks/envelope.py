"""Imports seeded random robots, and gives each random commands inside its envelope and outside it.

    python benchmarks/envelope.py [COUNT | ROBOT_FILE...]

The commands are not those that `import` measured with. A miss is as `bathypod.trials.envelope.miss` has it.
"""

import logging
import sys
import tempfile
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

import bathypod
from bathypod.loop.problems import SPEED_TOLERANCE
from bathypod.trials.envelope import command_at, miss

INSIDE, OUTSIDE = 12, 4


def random_robot(seed: int) -> bathypod.Robot | None:
    sys.path.append(str(Path(__file__).parents[1] / "test/core/importing"))
    from builds import random_build, write_urdf

    with tempfile.TemporaryDirectory() as folder:
        imported = bathypod.import_robot(write_urdf(random_build(seed), Path(folder)), jobs=1)
    return None if imported.failure else imported.robot


def judge(name: int | str) -> tuple[str, list[float], list[float], bool]:
    """Its line, its misses inside and outside, and whether it ever reversed."""
    logging.disable(logging.WARNING)
    if not (robot := random_robot(name) if isinstance(name, int) else bathypod.load_robot(name)):
        return f"{name}: import failed", [], [], False
    envelope, random = bathypod.GaitGenerator(robot).envelope, np.random.default_rng(1)
    misses, reverses = [], False
    for size in (*random.uniform(0.2, 1, INSIDE), *random.uniform(1.5, 10, OUTSIDE)):
        shares = random.normal(size=3)
        shares *= envelope[[int(shares[0] < 0), 2, 3]] > 0
        shares /= np.abs(shares).sum()
        asked, expected = command_at(envelope, *size * shares), command_at(envelope, *min(size, 1) * shares)
        result = bathypod.walk(robot, asked.forward, asked.turn, sideways=asked.sideways)
        misses.append(miss(envelope, expected, vars(result)))
        reverses |= abs(shares[0]) > 0.05 and not (result.speed or 0) * asked.forward > 0
    build = f"{len(robot.legs)} legs of {len(robot.legs[0].joints)}, {robot.mass:.3g} kg"
    worst = f"worst miss {max(misses[:INSIDE]):.1%} inside, {max(misses[INSIDE:]):.1%} outside"
    return f"{name}: {build}, {envelope.round(3)}, {worst}", misses[:INSIDE], misses[INSIDE:], reverses


def main() -> None:
    given = sys.argv[1:] or ["48"]
    names = range(100, 100 + int(given[0])) if given[0].isdecimal() else given
    lines, inside, outside, reverses = zip(*Parallel(-1)(delayed(judge)(name) for name in names), strict=True)
    print(*lines, sep="\n")
    for where, misses in (
        ("inside", np.concatenate(inside)),
        ("outside, once scaled", np.concatenate(outside)),
    ):
        met = np.count_nonzero(misses <= SPEED_TOLERANCE)
        print(
            f"{where}: {met} of {len(misses)} met; median miss {np.median(misses):.1%}, worst {misses.max():.1%}"
        )
    print(f"robots that ever reversed: {sum(reverses)}")


if __name__ == "__main__":
    main()
