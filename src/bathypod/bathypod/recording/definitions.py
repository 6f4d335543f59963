"""Defines the messages without ROS: Jazzy's from rosbags, and ours from the .msg files of bathypod_msgs."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from bathypod.messages.topics import PACKAGES
from bathypod.settings.bundled import bundled_folder


def standard_types() -> Typestore:
    return get_typestore(Stores.ROS2_JAZZY)


@cache
def all_types() -> Typestore:
    store, ours = standard_types(), {}
    for file in bundled_folder("msg").glob("*.msg"):
        ours.update(get_types_from_msg(file.read_text("utf-8"), f"bathypod_msgs/msg/{file.stem}"))
    store.register(ours)
    return store


class BagTypes:
    """Its attributes are constructors that work as ROS's do, with lists for arrays and any field left out."""

    def __getattr__(self, short_name: str) -> Callable[..., Any]:
        names = [name for name in all_types().types if name.endswith(f"/msg/{short_name}")]
        for name in names:
            if name.startswith(PACKAGES):
                setattr(self, short_name, _constructor(name))
                return _constructor(name)
        raise AttributeError(short_name)


@cache
def _constructor(name: str) -> Callable[..., Any]:
    kind = all_types().types[name]
    defaults: dict[str, Any] = {}
    conversions: dict[str, Callable[[Any], Any]] = {}
    description: Any
    for field, description in all_types().fielddefs[name][1]:
        form, detail = description
        if form == Nodetype.NAME:
            defaults[field] = _constructor(detail)()
        elif form == Nodetype.BASE:
            defaults[field] = "" if detail[0] == "string" else 0
            if detail[0] == "byte":
                conversions[field] = ord
        elif detail[0][0] == Nodetype.BASE and (number := detail[0][1][0]) != "string":
            defaults[field] = np.zeros(detail[1] if form == Nodetype.ARRAY else 0, number)
            conversions[field] = lambda values, number=number: np.array(values, number)  # type: ignore[misc]
        else:
            defaults[field] = []
    if name == "geometry_msgs/msg/Quaternion":
        defaults["w"] = 1.0

    def construct(**fields: Any) -> Any:
        for field in conversions.keys() & fields.keys():
            fields[field] = conversions[field](fields[field])
        return kind(**defaults | fields)

    return construct
