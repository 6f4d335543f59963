import pytest

from bathypod.robot.description import load_robot


def inertial(mass, moments, at="0 0 0"):
    xx, yy, zz = moments
    return (
        f'<inertial><origin xyz="{at}"/><mass value="{mass}"/>'
        f'<inertia ixx="{xx}" iyy="{yy}" izz="{zz}" ixy="0" ixz="0" iyz="0"/></inertial>'
    )


def collision(geometry, at="0 0 0", rpy="0 0 0"):
    return f'<collision><origin xyz="{at}" rpy="{rpy}"/><geometry><{geometry}/></geometry></collision>'


def joint(
    name,
    kind,
    parent,
    child,
    at,
    axis,
    rpy="0 0 0",
    extra='<limit lower="-99" upper="99" effort="0" velocity="0"/>',
):
    return (
        f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>'
        f'<origin xyz="{at}" rpy="{rpy}"/><axis xyz="{axis}"/>{extra}</joint>'
    )


@pytest.fixture
def build(tmp_path):
    """Loads a robot from the inside of a URDF."""

    def load(xml, *overrides):
        path = tmp_path / "robot.urdf"
        path.write_text(f'<robot name="test">{xml}</robot>')
        return load_robot(path, overrides)

    return load


@pytest.fixture
def body(build):
    """One link with one shape."""

    def load(geometry, mass, *overrides, moments=None, centre="0 0 0"):
        parts = inertial(mass, moments or [0.004 * mass] * 3, centre) + collision(geometry)
        return build(f'<link name="base">{parts}</link>', *overrides)

    return load


@pytest.fixture
def pendulum(build):
    """1 kg at 0.5 m below a fixed hinge, in air."""

    def load(*overrides, extra='<limit lower="-3" upper="3" effort="0" velocity="0"/>', mass=1):
        hinge = joint("hinge", "revolute", "base", "bob", "0 0 0", "0 1 0", extra=extra)
        links = f'<link name="base"/><link name="bob">{inertial(mass, (0, 0, 0), "0 0 -0.5")}</link>'
        return build(links + hinge, "fixed_base=true", "water.density=0", *overrides)

    return load


@pytest.fixture
def tree(build):
    """A branched robot with every kind of joint and shape, and nothing aligned."""
    links = {
        "base": inertial(9, (0.05, 0.09, 0.12), "0.02 -0.01 0.03")
        + collision('box size="0.4 0.25 0.1"', rpy="0.1 0.2 0.3"),
        "arm": inertial(2, (0.02, 0.02, 0.003), "0 0.01 -0.1")
        + collision('cylinder radius="0.04" length="0.3"', "0 0 -0.15", "0.2 0 0"),
        "tool": inertial(0.5, (0.001, 0.002, 0.002)) + collision('box size="0.1 0.15 0.02"', "0.03 0 0"),
        "slider": inertial(1, (0.002, 0.002, 0.003), "0.01 0 0")
        + collision('sphere radius="0.06"', "0 0.02 0"),
        "tail": inertial(1.5, (0.004, 0.01, 0.01), "-0.1 0 0")
        + collision('box size="0.25 0.02 0.12"', "-0.12 0 0"),
    }
    xml = "".join(f'<link name="{name}">{parts}</link>' for name, parts in links.items())
    xml += joint("shoulder", "revolute", "base", "arm", "0.2 0.1 0", "0 1 0.3", "0.3 0 0.2")
    xml += joint("mount", "fixed", "arm", "tool", "0 0 -0.35", "1 0 0", "0 0.7 0")
    xml += joint("reach", "prismatic", "tool", "slider", "0.15 0 0", "1 0.2 0")
    xml += joint("wag", "revolute", "base", "tail", "-0.25 0 0", "0 0 -1")
    return lambda *overrides: build(xml, *overrides)
