"""Finds the links, joints and points that a file names, or raises an error that blames the key."""

from bathypod.base.errors import suggest
from bathypod.base.records import Array
from bathypod.robot.skeleton import LinkFrame, Skeleton
from bathypod.settings.model import Settings
from bathypod.settings.muscles import LinkPoint


def find_link(settings: Settings, skeleton: Skeleton, key: str, name: str) -> LinkFrame:
    """Returns the link that a key of the file names."""
    if name not in skeleton.links:
        raise settings.error(key, f"the URDF has no link '{name}'; {suggest(name, skeleton.links)}")
    return skeleton.links[name]


def find_joint(settings: Settings, skeleton: Skeleton, key: str, name: str) -> int:
    """Returns the index of the joint that a key of the file names."""
    names = skeleton.joint_names
    if name not in names:
        raise settings.error(key, f"the URDF has no moving joint '{name}'; {suggest(name, names)}")
    return names.index(name)


def locate(settings: Settings, skeleton: Skeleton, key: str, point: LinkPoint) -> tuple[int, Array]:
    """Returns a point's body, and its position in that body's frame."""
    link = find_link(settings, skeleton, f"{key}.link", point.link)
    return link.body, link.in_body(point.at)
