"""Each task's controllers. A controller maps a ``Scene`` to flat actions, ``(n_envs, width)``."""

from collections.abc import Callable
from typing import TypeAlias

from powerzoo._types import Floats
from powerzoo.benchmarks.rules import datacenter, dispatch, joint, market, storage, support
from powerzoo.benchmarks.scene import Scene

Controller: TypeAlias = Callable[[Scene], Floats]

# By task: the controller that seeks reward alone, and the one that also keeps the constraints.
CONTROLLERS: dict[str, tuple[Controller, Controller]] = {
    "battery_arbitrage": (storage.follow_prices, storage.follow_prices_within_band),
    "dso": (Scene.idle, support.support_voltage),
    "marl_der_arbitrage": (storage.follow_prices, storage.follow_prices_within_band),
    "marl_ders_benchmark": (Scene.idle, support.support_voltage),
    "marl_ev_v2g": (storage.follow_prices, storage.follow_prices_and_be_ready),
    **dict.fromkeys(
        ("marl_opf", "marl_uc", "opf_118", "opf_118_7d", "comparison_tso_centralized"),
        (dispatch.merit_order, dispatch.secure_dispatch),
    ),
    "dc_scheduling": (datacenter.cool_when_cheap, datacenter.cool_when_cheap_within_limits),
    **dict.fromkeys(
        ("dc_microgrid", "dc_microgrid_safe"),
        (datacenter.burn_least_fuel, datacenter.burn_least_fuel_and_keep_cool),
    ),
    "gencos_bidding": (market.bid_the_most, market.bid_truthfully),
    "joint_trans_dist": (joint.each_for_itself, joint.within_limits),
}


def controller_for(scene: Scene, kind: str) -> Controller:
    return scene.entry_in(CONTROLLERS, kind)[kind == "rule"]
