"""The two reference ways to bid."""

from powerzoo._types import Floats
from powerzoo.benchmarks.scene import Scene


def bid_truthfully(scene: Scene) -> Floats:
    """Every segment at its cost."""
    return scene.idle()


def bid_the_most(scene: Scene) -> Floats:
    """Every segment at the highest markup."""
    actions = scene.idle()
    actions[:] = scene.interface.action_maps[3]
    return actions
