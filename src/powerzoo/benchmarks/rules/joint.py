"""Controllers for a transmission grid and its feeder: each part runs its own task's."""

from powerzoo._types import Floats
from powerzoo.benchmarks.rules import dispatch, storage
from powerzoo.benchmarks.scene import Scene


def each_for_itself(scene: Scene) -> Floats:
    return dispatch.merit_order(scene) + storage.follow_prices(scene) - scene.idle()


def within_limits(scene: Scene) -> Floats:
    return dispatch.secure_dispatch(scene) + storage.follow_prices_within_band(scene) - scene.idle()
