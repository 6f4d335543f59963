import json
import math
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pinocchio as pin
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from bathypod.muscle.laws import contraction, free_contraction, stored_energy
from bathypod.robot.description import build_robot
from bathypod.settings.model import settings_from
from bathypod.stability.assessment import assess, leading_minors, margin_shares
from bathypod.stability.statics import Statics

REFERENCE = json.loads((Path(__file__).parent / "chain_reference.json").read_text())
BRAID = {"diameter": 0.002, "braid_angle": 0.35, "max_pressure": 5e5}
TYPES = {
    "spring": {**BRAID, "max_contraction": 0.2},
    "rubber": {**BRAID, "law": "schulte", "force_offset": -1, "elastic_linear": 30, "elastic_quadratic": 20},
}
seeds = st.integers(0, 2**31)


@pytest.mark.parametrize("case", REFERENCE)
def test_the_example_matches_a_brute_force_solver(example, case):
    found = assess(*example(angles=case["angles"], mono=case["mono_MPa"], tri=case["tri_MPa"]))
    assert found.hessian == pytest.approx(np.array(case["hessian"]), rel=1e-6)
    assert found.minors.values == pytest.approx(case["minors"], rel=1e-6)
    assert found.margin == pytest.approx(case["margin"], rel=1e-6)
    assert found.stable == (case["margin"] > 0)
    assert found.equilibrium == (not any(case["angles"]))


@settings(max_examples=12)
@given(seeds)
def test_random_straight_chains_follow_the_papers_equation_18(seed):
    random = np.random.default_rng(seed)
    links = random.uniform(0.02, 0.1, random.integers(2, 9))
    pairs, expected = [], np.zeros((len(links) - 1,) * 2)
    for number in range(4):
        p, q = np.sort(random.integers(1, len(links), 2))
        a, h, e0, e1, pressure = random.uniform(0.1, 1, 5) * (0.03, 0.02, links[p - 1], links[q], 5e5)
        pair = {"joints": [p, q], "offset": a, "height_gap": h, "e0": e0, "e1": e1, "pressure": pressure}
        pairs.append({"name": f"pair{number}", "type": "spring", **pair})
        planar = e0 + links[p:q].sum() + e1
        force = math.pi * 0.002**2 / (4 * math.sin(0.35) ** 2) * pressure * (3 * math.cos(0.35) ** 2 - 1)
        stiffness, psi = force / (0.2 * math.hypot(planar, h)), math.atan(h / planar)
        for i in range(p, q + 1):
            for j in range(i, q + 1):
                arms = (e0 + links[p:i].sum()) * (links[j:q].sum() + e1)
                tilt = math.cos(psi) ** 2 + 0.2 * math.sin(psi) ** 2
                expected[i - 1, j - 1] += 2 * stiffness * (tilt * a**2 - 0.2 * arms)
    document = {"muscle_types": TYPES, "chain": {"links": links.tolist()}, "pairs": pairs}
    robot = build_robot(settings_from(document, Path("random.yaml")))
    hessian = Statics(robot, robot.chains["chain"], robot.stand).at(robot.muscles.pressures).hessian
    assert np.triu(hessian) == pytest.approx(expected, rel=1e-9, abs=1e-12)


def random_tree(random, folder):
    """A branching robot in water, with skew and sliding joints, eyelets, a spring and a load."""

    def triple(size):
        return random.uniform(-size, size, 3).tolist()

    def origin():
        return '<origin xyz="{} {} {}" rpy="{} {} {}"/>'.format(*triple(0.1), *triple(2))

    inertia = '<inertia ixx="1e-4" iyy="2e-4" izz="2.5e-4" ixy="0" ixz="0" iyz="0"/>'
    parts = [
        f'<link name="l{n}"><inertial>{origin()}<mass value="0.1"/>{inertia}</inertial>'
        f'<collision>{origin()}<geometry><sphere radius="0.004"/></geometry></collision></link>'
        for n in range(7)
    ]
    kinds = ["revolute", "revolute", "fixed", "prismatic", "revolute", "revolute"]
    for n, (parent, kind) in enumerate(zip([0, 1, 2, 3, 1, 5], kinds, strict=True), start=1):
        parts.append(
            f'<joint name="j{n}" type="{kind}"><parent link="l{parent}"/><child link="l{n}"/>{origin()}'
            '<axis xyz="{} {} {}"/><limit lower="-2" upper="2" effort="1" velocity="1"/></joint>'.format(
                *triple(1)
            )
        )
    (folder / "tree.urdf").write_text(f'<robot name="tree">{"".join(parts)}</robot>')
    muscles = [
        {
            "name": f"m{n}",
            "type": random.choice(list(TYPES)),
            "pressure": random.choice([0, 2e5, 4e5]),
            "path": [{"link": f"l{link}", "at": triple(0.05)} for link in path],
        }
        for n, path in enumerate([(0, 4), (4, 6), (6, 0), (0, 2, 3, 4), (4, 1, 6, 3), (5, 6)])
    ]
    load = {"link": "l4", "at": triple(0.1), "force": triple(3), "upward": 2}
    document = {
        "urdf": "tree.urdf",
        "muscle_types": TYPES,
        "muscles": muscles,
        "springs": {"j2": {"stiffness": 0.3, "rest_angle": 0.2}},
        "chains": {"some": {"joints": ["j6", "j1", "j4", "j2"], "loads": [load]}},
    }
    return build_robot(settings_from(document, folder / "tree.yaml"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tree")


@settings(max_examples=12)
@given(seeds)
def test_a_bent_tree_matches_finite_differences_of_its_energy(folder, seed):
    random = np.random.default_rng(seed)
    robot = random_tree(random, folder)
    chain, up, load = robot.chains["some"], (0.6, 0.0, 0.8), robot.settings.chains["some"].loads[0]
    statics = Statics(robot, chain, random.uniform(-0.2, 0.2, 5), up)
    for muscle in statics.muscles:  # Differences fail where a muscle is about to go slack.
        free = free_contraction(muscle.record, robot.muscles.pressures[muscle.record["channel"]])
        assume(abs(contraction(muscle.record, muscle.length) - free) > 0.01)
    model = pin.buildModelFromXML(robot.skeleton.urdf)
    data = model.createData()

    def energy(change):
        return energy_at(*change)

    @cache
    def energy_at(*change):
        angles = statics.angles.copy()
        angles[chain.joints] += change
        pin.framesForwardKinematics(model, data, angles)

        def place(link, at):
            return data.oMf[model.getFrameId(link)].act(np.array(at))

        total = 0.3 / 2 * (angles[robot.joint_names.index("j2")] - 0.2) ** 2
        total -= (load.force + 2 * np.array(up)) @ place(load.link, load.at)
        for given_muscle, record in zip(robot.settings.muscles, robot.muscles.records, strict=True):
            path = np.diff([place(point.link, point.at) for point in given_muscle.path], axis=0)
            total += stored_energy(record, np.linalg.norm(path, axis=1).sum(), given_muscle.pressure)
        for given_muscle, mass in zip(robot.settings.muscles, robot.muscles.masses, strict=True):
            for end in (given_muscle.path[0], given_muscle.path[-1]):
                total += 9.81 * mass / 2 * place(end.link, end.at) @ up
        for inertia, frame in zip(model.inertias, data.oMi, strict=True):
            total += 9.81 * inertia.mass * frame.act(inertia.lever) @ up
        for shape in robot.skeleton.shapes:
            total -= 9.81 * 1025 * shape.volume * place(shape.link, shape.position) @ up
        for hull in robot.hulls[robot.hulls["soft"]]:
            total -= (
                9.81
                * 1025
                * hull["displacement"]
                * data.oMi[int(hull["body"])].act(hull["position"].copy())
                @ up
            )
        return total

    steps = 1e-5 * np.eye(4)
    gradient = [(energy(a) - energy(-a)) / 2e-5 for a in steps]
    hessian = [[energy(a + b) - energy(a - b) - energy(b - a) + energy(-a - b) for a in steps] for b in steps]
    found = statics.at(robot.muscles.pressures)
    assert found.gradient == pytest.approx(gradient, rel=1e-5, abs=1e-6)
    assert found.hessian == pytest.approx(np.array(hessian) / 4e-10, rel=1e-4, abs=1e-3)
    shares, passive = margin_shares(statics, robot.muscles.pressures)
    assert passive + sum(share.margin for share in shares) == pytest.approx(found.margin)


def test_the_mass_matrix_is_pinocchios_with_each_balls_added_mass_and_half_a_muscle_at_each_end(folder):
    robot = random_tree(np.random.default_rng(1), folder)
    chain, angles = robot.chains["some"], np.linspace(-0.5, 0.7, 5)
    model = pin.buildModelFromXML(robot.skeleton.urdf)
    for shape in robot.skeleton.shapes:
        frame = model.frames[model.getFrameId(shape.link)]
        water = pin.Inertia(0.5 * 1025 * shape.volume, shape.position, np.zeros((3, 3)))
        model.appendBodyToJoint(frame.parentJoint, water, frame.placement)
    for muscle, mass in zip(robot.settings.muscles, robot.muscles.masses, strict=True):
        for end in (muscle.path[0], muscle.path[-1]):
            frame = model.frames[model.getFrameId(end.link)]
            model.appendBodyToJoint(
                frame.parentJoint, pin.Inertia(mass / 2, np.array(end.at), np.zeros((3, 3))), frame.placement
            )
    robot = replace(robot, hulls=robot.hulls[~robot.hulls["soft"]])
    expected = pin.crba(model, model.createData(), angles)[np.ix_(chain.joints, chain.joints)]
    assert Statics(robot, chain, angles).mass == pytest.approx(expected)


def test_an_upright_rod_buckles_under_its_wet_weight_and_a_push(example):
    rod = ["chain.links=[0.1, 0.2]", "pairs=[]", "chain.joint_stiffness=0.5", "chain.tip_force=[-3, 0]"]
    wet_weight = 9.81 * (0.02 - 1000 * math.pi * 0.004**2 * 0.2)
    found = assess(*example(*rod, "chain.mount=upright", "water.density=1000"))
    assert found.margin == pytest.approx(0.5 - 3 * 0.2 - wet_weight * 0.1)
    assert assess(*example(*rod, "chain.mount=hanging")).margin == pytest.approx(
        0.5 - 0.6 + 9.81 * 0.02 * 0.1
    )


def test_more_pressure_on_the_left_pulls_towards_negative_angles(example):
    found = assess(*example(mono1_left=0.4))
    assert not found.equilibrium
    assert found.torque[0] < 0
    assert found.torque[1:] == pytest.approx(0)


def test_a_margin_of_zero_is_not_stable_whichever_way_it_rounds(example):
    for e1 in np.linspace(0.01, 0.05, 9):  # Equation 16's edge: a^2 = e_max e0 e1.
        edge = f"offset: {math.sqrt(0.17 * 0.03 * e1)}, e0: 0.03, e1: {e1}, pressure: 3 bar"
        found = assess(
            *example("chain.links=[0.06, 0.06]", f"pairs=[{{name: a, type: thin, joints: [1, 1], {edge}}}]")
        )
        assert (found.margin, found.stable, found.verdict) == (0, False, "neutral")


def test_minors_survive_a_zero_pivot_and_overflow():
    assert leading_minors(np.array([[0.0, 2, 1], [2, 0, 3], [1, 3, 1]])).values == pytest.approx([0, -4, 8])
    matrix = np.random.default_rng(0).normal(size=(120, 120)) * 1e3
    minors = leading_minors(matrix + matrix.T)
    signs, logs = np.transpose([np.linalg.slogdet((matrix + matrix.T)[:k, :k]) for k in range(1, 121)])
    assert (minors.signs == signs).all()
    assert minors.log10 == pytest.approx(logs / math.log(10))
    assert np.isnan(minors.values[-1])
