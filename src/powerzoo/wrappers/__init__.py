"""Generic adaptations of an env's API."""

from powerzoo.envs.flatten import FlattenWrapper

__all__ = ["FlattenWrapper"]
