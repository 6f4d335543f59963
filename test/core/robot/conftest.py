import pytest

from bathypod.robot.description import load_robot


@pytest.fixture
def assembly(tmp_path):
    """Loads links of 1 kg, named a, b, ..., that are fixed together. Each is (geometry, xyz, rpy)."""

    def load(*links, overrides=(), folder=tmp_path):
        xml = ""
        for name, (geometry, *pose) in zip("abcdef", links, strict=False):
            origin = " ".join(f'{key}="{value}"' for key, value in zip(("xyz", "rpy"), pose, strict=False))
            xml += (
                f'<link name="{name}"><inertial><mass value="1"/>'
                '<inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial>'
                f"<collision><origin {origin}/><geometry><{geometry}/></geometry></collision></link>"
            )
            if name != "a":
                xml += f'<joint name="{name}" type="fixed"><parent link="a"/><child link="{name}"/></joint>'
        (folder / "robot.urdf").write_text(f'<robot name="test">{xml}</robot>')
        return load_robot(folder / "robot.urdf", overrides)

    return load
