from typing import Any

from ns_gym.base import UpdateFn
from ns_gym.wrappers.drift import Updates
from ns_gym.wrappers.tunable import Tunable

def propose(
    functions: dict[str, UpdateFn],
    tunables: dict[str, Tunable],
    answers: dict[str, Any],
    env: Any,
    t: int,
) -> tuple[Updates, list[str]]: ...
def assign(values: dict[str, Any], tunables: dict[str, Tunable], env: Any) -> dict[str, Any]: ...
