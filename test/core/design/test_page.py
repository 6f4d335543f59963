import csv
import html
import re
from collections import Counter
from dataclasses import replace

import pytest
import yaml

from bathypod.control.hardware.boards import BoardLayout
from bathypod.control.hardware.channel_map import ChannelMap
from bathypod.design.designer import design_muscles
from bathypod.design.mounts import find_holes
from bathypod.design.page.bill import bill_of_materials
from bathypod.design.page.diagrams import channel_lines, elevations, supply_line
from bathypod.design.page.page import save_page
from bathypod.design.page.wiring import channel_map
from bathypod.design.parts import muscle_parts, valve_parts
from bathypod.robot.description import load_robot
from bathypod.trials.variants import variant

SOLENOIDS = {"valves.kind": "solenoid"}
TANK = {"valves.tank": {"volume": "3 L", "pressure": "200 bar"}}
ROBOTS = [
    ("muscle", TANK),
    ("muscle", SOLENOIDS),
    ("muscle-water", {"water.depth": 300}),
    ("muscle-water", SOLENOIDS),
]


@pytest.mark.parametrize(("name", "overrides"), [*ROBOTS, ("chain", {}), ("leg", SOLENOIDS)])
def test_the_proposed_channel_map_is_one_that_the_boards_take_at_the_robots_depth(name, overrides):
    proposed = channel_map(load_robot(name, overrides))
    robot = load_robot(name, overrides | {"hardware.regulators": proposed})
    wiring = ChannelMap(robot)
    boards = [BoardLayout(robot, wiring, board) for board in proposed["serial"]["boards"]]
    assert sorted(joint for board in boards for joint in board.joints) == list(range(len(robot.stand)))
    assert wiring.out_of_reach(101_325 + robot.settings.seabed_pressure) is None


@pytest.mark.parametrize(("name", "overrides"), ROBOTS)
def test_each_channel_has_its_valves_and_its_relief_in_the_bill_and_in_the_diagram(name, overrides):
    robot = load_robot(name, overrides)
    muscles, valves, count = muscle_parts(robot), valve_parts(robot), len(robot.valve_names)
    bill, is_switched = Counter(), overrides == SOLENOIDS
    for line in bill_of_materials(robot, muscles, valves, []):
        bill[line.group, line.item] += line.quantity
    assert [bill["Muscles", item] for item in ("Muscle", "End fitting")] == [len(muscles), 2 * len(muscles)]
    kinds = [bill["Channels", item] for item in ("Solenoid valve", "Proportional regulator")]
    assert kinds == ([2 * count, 0] if is_switched else [0, count])
    assert bill["Channels", "Relief valve"] == bill["Channels", "Pressure sensor"] == count
    assert bill["Channels", "Hose"] == pytest.approx(0.5 * count)
    assert bill["Channels", "Pulsation damper"] == (count if is_switched and robot.valves.has_water else 0)
    source = "Pump" if robot.valves.has_water else "Cylinder" if overrides == TANK else "Compressor"
    assert [bill["Supply", item] for item in (source, "Relief valve", "Shut-off valve")] == [1, 1, 1]

    supply = {symbol.kind: symbol.detail for symbol in supply_line(robot)}
    assert list(supply)[-1] == "shut-off"
    if (
        overrides == TANK
    ):  # Its regulator and its relief valve are under 10 m of water, and the supply is 10 bar.
        assert (supply["reducer"], supply["relief"]) == ("9 bar", "10 bar")
    ((drawn, line),) = channel_lines(robot, valves)
    assert (drawn, line[0].kind) == (count, "fill" if is_switched else "regulator")
    assert (line[-2].kind, line[-2].detail) == ("relief", "6.3 bar" if robot.valves.has_water else "6 bar")


def test_a_part_is_drawn_where_it_is_in_millimetres():
    foam = {"link": "base_link", "mass": 1, "at": [0.1, 0, 0.5], "box": [0.2, 0.3, 0.1]}
    side, _ = elevations(load_robot("motor", {"parts.foam": foam}))
    style, points = side.outlines[-1]
    corners = {tuple(abs(float(each)) for each in point.split(",")) for point in points.split()}
    assert (style, corners) == ("foam", {(x, z) for x in (0, 200) for z in (450, 550)})


def test_the_page_stands_alone_and_the_users_text_stays_text(tmp_path):
    name, result = "=1+1<script>", design_muscles("leg", jobs=1)
    kind = result.robot.settings.muscle_types[result.muscles[0].type]
    robot = variant(result.robot.settings, {f"muscle_types.{name}": kind.model_dump()})
    muscles = [replace(muscle, type=name) for muscle in result.muscles]
    result = replace(result, robot=robot, muscles=muscles)
    save_page(result, holes := find_holes(robot, muscles), {name: b"PNG"}, tmp_path)
    page = (tmp_path / "build.html").read_text()
    assert "<script" not in page
    assert html.escape(name) in page
    assert {link[0] for link in re.findall(r'(?:src|href)="(#|data:|[^"]*)', page)} == {"#", "d"}
    assert all(f'id="{target}"' in page for target in re.findall(r'href="#([^"]*)"', page))
    pasted = yaml.safe_load(html.unescape(re.search(r"<pre>(.*)</pre>", page, re.DOTALL)[1]))
    assert pasted == {"hardware": {"regulators": channel_map(robot)}}

    with (tmp_path / "bill.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert all(row["specification"].startswith(f"'{name}") for row in rows if row["item"] == "Muscle")
    assert sum(int(row["quantity"]) for row in rows if row["item"] == "Nut") >= len(holes)


@pytest.mark.parametrize(("end", "item"), [([0.02, 0, 0], "Sheave"), ([0.01, 0, -0.15], "Pulley")])
def test_a_pulley_is_keyed_if_its_tendon_is_tied_to_its_rim_and_else_turns_freely(end, item):
    pulley = {"diameter": 0.0398, "axis": [0, 1, 0], "wrap": "counterclockwise"}
    path = [
        {"link": "lf_leg", "at": [0.03, 0.1, 0]},
        {"link": "lf_foot", "at": [0, 0.1, 0], "pulley": pulley},
        {"link": "lf_foot", "at": [end[0], 0.1, end[2]]},
    ]
    muscle = {"name": "knee", "type": "d10", "path": path, "tendon": {"length": 0.2}}
    robot = load_robot("motor", {"muscles": [muscle], "motors": None})
    muscles = muscle_parts(robot)
    bill = bill_of_materials(robot, muscles, valve_parts(robot), find_holes(robot, muscles))
    assert {line.item for line in bill} & {"Sheave", "Pulley"} == {item}
    assert next(line.quantity for line in bill if line.item == "Tendon") > 0.2


@pytest.mark.parametrize(("depth", "rated"), [(10, 100), (300, 1000), (2500, 2500)])
def test_foam_is_ordered_for_the_depth_that_its_mass_and_the_margin_assume(depth, rated):
    foam = {"link": "base_link", "mass": 1, "at": [0.1, 0, 0.5], "box": [0.2, 0.3, 0.1]}
    robot = load_robot("muscle-water", {"parts.foam": foam, "water.depth": depth})
    bill = bill_of_materials(robot, [], valve_parts(robot), [])
    (line,) = (each for each in bill if each.item == "Buoyancy foam")
    assert line.specification.endswith(f"for {rated} m of depth")


def test_a_battery_is_ordered_for_the_pumps_peak_and_its_other_load():
    curve = [["0 bar", "6 L/min"], ["20 bar", "5.999 L/min"], ["21 bar", "0 L/min"]]
    battery = {"energy": "5 Wh", "other_power": "10 W"}
    robot = load_robot("muscle-water", {"valves.pump.curve": curve, "valves.battery": battery})
    (line,) = (
        each for each in bill_of_materials(robot, [], valve_parts(robot), []) if each.item == "Battery"
    )
    peak = robot.valves.fillable * 1e-4 / robot.settings.valves.pump.efficiency + 10
    assert f"for a peak of {peak:.0f} W" in line.specification
