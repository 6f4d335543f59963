from pathlib import Path

import pytest

from bathypod.base.errors import InputError
from bathypod.recording.provenance import provenance_of
from bathypod.robot.description import load_robot
from bathypod.settings.model import load_settings

CASES = Path(__file__).parent / "cases"
EVALUATED = (CASES / "plain_evaluates.urdf").read_text()
ROBOT = '<robot name="sphere" xmlns:xacro="http://www.ros.org/wiki/xacro">'


def with_mass(path, mass, first=""):
    text = EVALUATED.replace("${len('abcdefg')*2}", mass).replace('<robot name="sphere">', ROBOT + first)
    path.write_text(text)
    return path


def test_only_a_file_that_is_xacro_by_its_name_or_its_tags_is_evaluated(tmp_path):
    assert load_robot(with_mass(tmp_path / "a.urdf.xacro", "${7*2}")).mass == 14
    assert (
        load_robot(with_mass(tmp_path / "a.urdf", "${m}", '<xacro:property name="m" value="3"/>')).mass == 3
    )
    for file in (CASES / "plain_evaluates.urdf", with_mass(tmp_path / "a.urdf", "${7*2}")):
        with pytest.raises(InputError, match="is xacro, which is evaluated only in"):
            load_robot(file)


def test_nothing_in_a_bag_is_evaluated(tmp_path):
    stored = provenance_of(load_settings("sphere"), lockstep=True)
    named = stored.model_copy(update={"urdf": stored.urdf.replace('"sphere"', '"$(env HOME) ${1+1}"')})
    assert load_robot(named.unpack(tmp_path)).skeleton.name == "$(env HOME) ${1+1}"
    macro = with_mass(tmp_path / "a.xacro", "${m}", '<xacro:property name="m" value="3"/>').read_text()
    with pytest.raises(InputError, match="never evaluated in a bag"):
        load_robot(stored.model_copy(update={"urdf": macro}).unpack(tmp_path))


def test_arguments_are_passed_asked_for_and_checked(tmp_path):
    file = with_mass(tmp_path / "a.xacro", "$(arg mass)")
    assert load_robot(file, ["xacro_args.mass=5"]).mass == 5
    assert (
        load_robot(provenance_of(load_settings(file, ["xacro_args.mass=6"]), True).unpack(tmp_path)).mass == 6
    )
    with pytest.raises(InputError, match=r"override xacro_args\.mass=VALUE"):
        load_robot(file)
    with pytest.raises(InputError, match="no argument 'mas'; did you mean 'mass'"):
        load_robot(file, ["xacro_args={mass: 5, mas: 6}"])


def test_a_change_to_an_included_file_is_seen(tmp_path):
    file = with_mass(tmp_path / "a.xacro", "${m}", '<xacro:include filename="b.xacro"/>')
    for mass in (3, 4):
        (tmp_path / "b.xacro").write_text(f'{ROBOT}<xacro:property name="m" value="{mass}"/></robot>')
        assert load_robot(file).mass == mass


@pytest.mark.parametrize(
    ("name", "message"), [("fan", "limit of 20000 elements"), ("recursive", "uses itself")]
)
def test_macros_without_end_are_refused(bathypod, name, message):
    outcome = bathypod("drop", CASES / f"{name}.xacro")
    assert outcome.code == 2
    assert message in outcome.err


@pytest.mark.parametrize(
    ("mass", "message"), [("${'1' * 10**9}", "limit of 512 MiB"), ("${'1' * 10**7}", "limit of 4096 KiB")]
)
def test_an_expression_cannot_fill_the_memory(tmp_path, mass, message):
    with pytest.raises(InputError, match=message):
        load_robot(with_mass(tmp_path / "a.xacro", mass))
