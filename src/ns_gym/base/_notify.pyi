from collections.abc import Mapping
from typing import Any

from ns_gym.base.wrapper import NSWrapper

def notify(
    wrapper: NSWrapper,
    state: Any,
    reward: Any,
    info: Mapping[str, Any],
    env_change: Mapping[str, Any] | None,
    delta_change: Mapping[str, Any] | None,
) -> tuple[dict[str, Any], float, dict[str, Any]]: ...
