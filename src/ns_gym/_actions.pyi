from typing import Any

from gymnasium import Space

def checked_action(space: Space[Any], action: Any) -> Any: ...
