"""Envs that Gymnasium does not have."""

from ns_gym.envs.bridge import Bridge

__all__ = ["Bridge"]
