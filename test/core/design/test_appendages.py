from pathlib import Path

import numpy as np
import pytest

from bathypod import bench, design_muscles, load_robot
from bathypod.base.errors import ComputationError, InputError
from bathypod.design import appendage_plans
from bathypod.design.appendage_plans import design_appendages
from bathypod.design.appendage_trials import try_appendages
from bathypod.design.appendages import find_appendages
from bathypod.design.budget import lightened_links
from bathypod.design.layout import Layout
from bathypod.design.loads import find_bearings
from bathypod.stability.statics import Statics
from bathypod.trials.runner import Runner

DUGONG = Path(__file__).parents[1] / "loop" / "dugong" / "dugong-muscles.yaml"
ON_MOTORS = dict.fromkeys(("stops", "chains", "controller", "valves"), "{}") | {"muscles": "[]"}


def dugong(*overrides):
    return load_robot(DUGONG, [*(f"{key}={value}" for key, value in ON_MOTORS.items()), *overrides])


def test_a_chain_alone_gets_muscles_that_hold_its_load_at_the_ends_of_its_range(tmp_path):
    """One search serves all these checks. The load is then one that the bench is given by the file, not by `design`."""
    (tmp_path / "arm.yaml").write_text(
        "format: 2\n"
        "chain: {links: [200 mm, 150 mm], link_mass: 100 g, link_diameter: 12 mm, mount: cantilever}\n"
        "design: {range: [-0.3, 0.5], tip_load: 1 N, muscles: [d5], pulleys: false}\n"
    )
    result = design_muscles(tmp_path / "arm.yaml", {"design.budget.taken_out": {"link1": "1 g"}}, jobs=1)
    result.save(tmp_path / "muscles.yaml")
    (held,), robot = result.appendages, load_robot(tmp_path / "muscles.yaml")
    assert (result.problems, held.ranges, held.tip_load) == ([], {"joint1": (-0.3, 0.5)}, 1)
    assert lightened_links(robot.settings, robot) == {"link1": {"taken_out": "0.001 kg"}}  # Not twice.
    assert robot.settings.stops["joint1"] == pytest.approx((-0.36, 0.56), abs=2e-3)
    assert 1.5 < result.reserves["joint1"] < 15
    assert held.floor > 1 * 0.15  # What 1 N on its end takes away.
    assert all(0 < each.working_load < each.rated_load for m in result.muscles for each in m.anchors)

    for angle, lift, strength in ((-0.3, -1, 0.9), (0.5, 1, 1.1)):
        loaded = {"chain.tip_force": [0, lift], "sim.muscle_strength": strength}
        run = bench(robot, posture=[angle], duration=12, overrides=loaded)
        assert (run.fault, run.final_angles) == (None, pytest.approx([angle], abs=0.03))
    statics = Statics(robot, robot.chains["chain"], np.array([-0.3]))
    raising = statics.moment_arms[:, 0] > 0
    needed = (1 * 0.15 + 0.1 * 9.81 * 0.075) * np.cos(0.3)
    spare = statics.at(raising * robot.muscles.max_pressures).gradient[0] - statics.passive_gradient[0]
    assert spare > 1.5 * needed


def test_a_walker_is_tried_with_its_neck_moving_and_a_load_that_is_too_much_is_a_problem():
    with Runner(1) as runner:
        (held,) = try_appendages(load_robot("muscle", ["design.range=[-0.2, 0.2]"]), 0.12, runner)
        (dropped,) = try_appendages(
            load_robot("chain", ["design={range: [-0.02, 0.02], tip_load: 1 N}"]), 0, runner
        )
    assert (held.chain, held.poses, held.problems) == ("neck", 11, [])
    assert held.largest_error < 0.05 < dropped.largest_error
    assert "off_target" in [problem.code for problem in dropped.problems]


def test_a_stated_tip_load_counts_on_the_bearings():
    free, loaded = (find_bearings(load_robot("chain", [f"design.tip_load={load}"]))[0] for load in (0, 2))
    assert (loaded.radial - free.radial, loaded.torque - free.torque) == pytest.approx((2, 2 * 0.18))


def test_a_neck_is_one_chain_that_works_inside_its_limits_unless_it_is_locked():
    (neck,) = find_appendages(dugong())
    assert neck.ranges.T.tolist() == [[-0.34, 0.34], [-0.34, 0.34], [-0.44, 0.44]]
    assert (neck.name, neck.tip_load) == ("camera_Link", pytest.approx(0.1 * 9.81 * 0.34, rel=1e-3))
    (rest,) = find_appendages(dugong("design.joints.neck2_joint.locked=true"))
    assert rest.joints == neck.joints[::2]
    settled = design_appendages(robot := dugong("design.locked=true"), range(12), 0.1)
    assert settled.demands == []
    assert [settled.changes[f"stops.{robot.joint_names[joint]}"] for joint in neck.joints] == [[0, 0]] * 3


def test_a_range_in_which_two_links_meet_is_narrowed_or_if_it_was_stated_is_refused():
    folding = "pairs=[]", "chain={links: [0.2, 0.01, 0.2], link_diameter: 8 mm, joint_limit: 3}"
    (chain,) = find_appendages(load_robot("chain", [*folding, "stand={joint1: 1.4, joint2: 1.4}"]))
    assert chain.ranges[0].tolist() == [0.9, 0.9]
    assert 1.6 < chain.ranges[1, 0] < np.pi - 1.4
    with pytest.raises(InputError, match=r"joint1\.range: at 1\.9 the links 'link0' and 'link2' meet"):
        find_appendages(
            load_robot("chain", [*folding, "stand={joint1: 1.4, joint2: 1.4}", "design.range=[1, 1.9]"])
        )


def test_a_joint_with_no_room_is_left_out_and_a_chain_too_long_to_design_still_has_its_loads():
    (neck,) = find_appendages(dugong("stops.neck3_joint=[-0.05, 0.05]"))
    assert len(neck.joints) == 2
    long = load_robot("chain", {"chain.links": [0.06] * 19})
    assert len(find_bearings(long)) == 18
    with pytest.raises(InputError, match="18 joints move from 'joint1' on"):
        find_appendages(long)


def test_a_rig_is_told_of_a_type_that_does_not_exist():
    with pytest.raises(InputError, match="no muscle type 'festo10'"):
        design_muscles("chain", muscles="festo10", jobs=1)


def test_only_a_range_that_was_not_stated_gives_way(monkeypatch):
    """The layout is replaced by one in which nothing fits."""
    tried = []
    monkeypatch.setattr(
        appendage_plans,
        "lay_out",
        lambda plans, *_: tried.append(plans[0].stops[1, 0]) or Layout([], {}, "No room."),
    )
    settled = design_appendages(dugong(), range(12), 0.1)
    assert tried == pytest.approx([0.4, 0.264, 0.162], abs=2e-3)
    assert (settled.demands, settled.changes["stops.neck1_joint"]) == ([], [0, 0])
    assert "No room." in settled.notes[0]
    with pytest.raises(ComputationError, match="No room"):
        design_appendages(dugong("design.tip_load=1"), range(12), 0.1)


@pytest.mark.parametrize(
    ("override", "key"),
    [
        ("design.joints.neck1_joint.range=[0.1, 0.3]", "design.joints.neck1_joint.range"),
        ("design.range=[-1, 1]", "design.range"),
        ("design.range=[0.1, -0.1]", "design.range"),
        ("design.joints.FL_hip_joint.locked=true", "design.joints.FL_hip_joint.locked"),
        ("design.tip_load=2 m", "design.tip_load"),
    ],
)
def test_a_key_that_cannot_hold_is_named(override, key):
    with pytest.raises(InputError, match=key):
        find_appendages(dugong(override))
