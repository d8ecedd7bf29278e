from typing import Any, TypeVar

T = TypeVar("T")

def copy_attributes(original: T, memo: dict[int, Any]) -> T: ...
