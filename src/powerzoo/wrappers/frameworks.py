"""Ways into the learning frameworks. Each imports its framework only when it is called."""

import os
import site
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gymnasium.vector import VectorEnv


def to_sb3(
    vector_env: VectorEnv[Any, Any, Any], info_keys: Sequence[str] | str | None = None
) -> Any:
    """A Stable-Baselines3 ``VecEnv`` over a native, sync or async batch, in any autoreset mode.

    Each agent of a multi-agent task becomes an env with its own reward, so that one policy learns
    from them all. Reward wrappers apply to each agent's reward, and one that cannot is refused.

    Args:
        info_keys: what each env's info dict holds, or ``"all"``; by default ``cost`` and
            ``is_safe``. Filling dicts takes longer than a step does.
    """
    if not isinstance(vector_env, VectorEnv):
        raise TypeError(f"to_sb3 takes a batch such as make_task_vec gives, got {vector_env}")
    try:
        from powerzoo.wrappers.sb3 import SB3Batch
    except ModuleNotFoundError as error:
        raise ImportError(
            f"to_sb3 needs Stable-Baselines3, but {error.name} is missing: "
            "pip install stable-baselines3"
        ) from error
    return SB3Batch(vector_env, info_keys)


@contextmanager
def local_ray(**options: Any) -> Iterator[None]:
    """Run a Ray that keeps to this machine: on loopback, with no dashboard and no statistics.

    Args:
        options: further arguments of ``ray.init``, such as ``num_cpus``.
    """
    from unittest.mock import patch

    import ray
    from ray._private import ray_constants

    if ray.is_initialized():
        raise RuntimeError("Ray is running already: use it as it is, or call ray.shutdown() first")
    settings = {"RAY_USAGE_STATS_ENABLED": "0", ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0"}
    with (
        tempfile.TemporaryDirectory() as home,
        patch.dict(os.environ, settings),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),  # it was read at the import
    ):
        # Even with statistics off, Ray asks the clouds' metadata addresses where it is running,
        # unless its home folder has this file.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}", encoding="utf-8")
        moved = {"HOME": home, "USERPROFILE": home, "PYTHONUSERBASE": site.getuserbase()}
        _forget_token(ray)
        try:
            with patch.dict(os.environ, moved):
                ray.init(address="local", include_dashboard=False, **options)
            yield
        finally:
            ray.shutdown()
            _forget_token(ray)


def _forget_token(ray: Any) -> None:
    """Recent releases make a token in the home folder and cache it, so it must not outlive one."""
    if loader := getattr(ray._raylet, "AuthenticationTokenLoader", None):
        loader.instance().reset_cache()
