"""A data center on an island, with solar power, a battery and a diesel generator."""

from powerzoo.envs.microgrid.env import DCMicrogridEnv
from powerzoo.envs.microgrid.plant import OOD_SCENARIOS

__all__ = ["OOD_SCENARIOS", "DCMicrogridEnv"]
