"""Makes a node's settings ROS parameters, from the one declaration in `bathypod.settings`."""

from collections.abc import Callable, Mapping, Sequence

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from bathypod.base.errors import BathypodError
from bathypod.settings.model import Settings
from bathypod.settings.parameters import as_overrides, flat_settings

_OF_ROS = ("use_sim_time", "start_type_description_service")
OWN = (
    *("robot", "set", "frame_prefix", "lockstep", "replaying", "enable_stamped_cmd_vel", "real_time_factor"),
    *("arm_at_start", "rehearse", "recording", "together", "others_together", "localiser", "nav2"),
    *("folder", "rate", "live", "has_seabed", "recomputing", "paused"),
    *("qos_overrides", *_OF_ROS),
)
"""These parameters of our nodes and of ROS are no settings. Under `/**`, a file gives them to every node."""

_CHANGEABLE = "gait."


def take_overrides(node: Node) -> dict[str, object]:
    """The parameters that a node was given. It has declared them automatically, and is to declare them properly."""
    given = {name: each.value for name, each in node.get_parameters_by_prefix("").items()}
    for name in given.keys() - _OF_ROS:
        node.undeclare_parameter(name)
    return given


def only_settings(parameters: Mapping[str, object]) -> dict[str, object]:
    """Whatever is not a node's own is a setting, so the settings refuse an unknown one."""
    return {name: value for name, value in parameters.items() if name.partition(".")[0] not in OWN}


def declare_settings(
    node: Node,
    settings: Settings,
    sections: Sequence[str],
    given: Sequence[str],
    retune: Callable[[Settings], None],
) -> None:
    """Declare the `sections` that it uses, and any that it was `given`. Only the gait's may change while it runs."""
    for key, value, unit, description in flat_settings(settings):
        is_used = key.partition(".")[0] in sections
        if is_used or key in given:
            descriptor = ParameterDescriptor(
                description=f"{description} In {unit}.".strip() if unit else description,
                read_only=not (is_used and key.startswith(_CHANGEABLE)),
                dynamic_typing=True,
            )
            node.declare_parameter(key, value, descriptor, ignore_override=True)

    def change(parameters: list[Parameter]) -> SetParametersResult:
        nonlocal settings
        try:
            if overrides := as_overrides(only_settings({each.name: each.value for each in parameters})):
                retune(changed := settings.overridden(overrides))
                settings = changed
        except BathypodError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(change)
