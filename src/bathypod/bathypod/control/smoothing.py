"""First-order low-pass filters, for kernels."""

from bathypod.base.compiled import inlined
from bathypod.base.records import Array
from bathypod.base.vectors import AnyVector, add_scaled, store, subtract


@inlined
def blend(dt: float, time: float) -> float:
    """Returns the share of the way to its input that a filter with this time constant goes in `dt`."""
    return dt / (dt + time)


@inlined
def follow(mean: Array, value: AnyVector, dt: float, time: float) -> None:
    """Moves a vector's running `mean` towards its present `value`."""
    store(mean, add_scaled(mean, blend(dt, time), subtract(value, mean)))
