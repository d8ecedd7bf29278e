"""Devices for tests."""

from gymnasium import spaces

from powerzoo.envs import ResourceEnv

BATTERY = {"type": "battery", "bus_id": 6, "capacity_mwh": 2, "power_mw": 0.5}
ALL_KINDS = [
    BATTERY,
    {"type": "vehicle", "bus_id": 9, "capacity_kwh": 80},
    {"type": "solar", "bus_id": 12, "capacity_mw": 0.3, "enable_q_control": True},
    {"type": "wind", "bus_id": 30, "capacity_mw": 0.3},
    {"type": "flexload", "bus_id": 25, "curtail_cap_mw": 0.1, "shift_cap_mw": 0.1},
]


def watched(kind):
    """A subclass that changes nothing, and yet runs in Python."""
    return type("Watched", (kind,), {"status": lambda self: kind.status(self)})


class Heater(ResourceEnv):
    def __init__(self, rating_mw=0.2):
        super().__init__()
        self.rating_mw = rating_mw
        self.action_space = spaces.Box(0, 1, (1,))

    def reset(self, *, seed=None, options=None):
        self.celsius = 20.0
        return super().reset(seed=seed)

    def step(self, action):
        share = 0 if action is None else action[0]
        self.current_p_mw = -share * self.rating_mw
        self.celsius += 2 * share - 1 + self.np_random.normal(0, 0.01)

    def obs(self, state=None):
        return {"warmth": self.celsius / 20}

    def status(self):
        return {"cost_cold": max(19.5 - self.celsius, 0), "celsius": self.celsius}
