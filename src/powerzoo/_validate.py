"""Checks of users' arguments. Each returns the clean value or raises an error that names it."""

import difflib
import math
import numbers
import reprlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

MINUTES_PER_DAY = 1440


def number(value: Any, name: str, low: float = -math.inf, high: float = math.inf) -> float:
    """A finite number from ``low`` to ``high``."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, float | int | numbers.Real):
        raise TypeError(f"{name} must be a number, got {reprlib.repr(value)}")
    real: Any = value
    if not abs(real) <= 1e300:
        raise ValueError(f"{name} must be finite, got {'NaN' if value != value else 'infinity'}")
    if not low <= real <= high:
        allowed = f"at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"
        raise ValueError(f"{name} must be {allowed}, got {value}")
    return float(value)


def positive(value: Any, name: str, high: float = math.inf) -> float:
    """A number above zero and at most ``high``."""
    checked = number(value, name)
    if not 0 < checked <= high:
        limit = "" if high == math.inf else f" and at most {high:,}"
        raise ValueError(f"{name} must be above 0{limit}, got {value}")
    return checked


def integer(value: Any, name: str, low: float = -math.inf, high: float = math.inf) -> int:
    """A whole number from ``low`` to ``high``; 30.0 counts as 30."""
    if not number(value, name, low, high).is_integer():
        raise ValueError(f"{name} must be a whole number, got {value}")
    return int(value)


def flag(value: Any, name: str) -> bool:
    """True or False; text such as "false" would otherwise count as true."""
    if not isinstance(value, int | float | np.bool_) or value not in (0, 1):
        raise TypeError(f"{name} must be True or False, got {reprlib.repr(value)}")
    return bool(value)


def choice(value: Any, name: str, options: Iterable[str]) -> str:
    """The option that ``value`` spells, in any letter case."""
    known = list(options)
    if isinstance(value, str) and value in known:
        return value
    spellings = {option.casefold(): option for option in known}
    text = value.strip().casefold()[:100] if isinstance(value, str) else ""
    if text in spellings:
        return spellings[text]
    near = difflib.get_close_matches(text, spellings, n=1)
    hint = f" Did you mean {spellings[near[0]]!r}?" if near else ""
    listed = ", ".join(known[:40]) + (", ..." if len(known) > 40 else "")
    raise ValueError(f"unknown {name} {reprlib.repr(value)}.{hint} Known: {listed or 'none'}")


def choices(values: Any, name: str, options: Iterable[str]) -> tuple[str, ...]:
    """Several different options, or one, or for None all of them."""
    known = dict.fromkeys(options)
    if values is None:
        return tuple(known)
    given = [values] if isinstance(values, str) or not isinstance(values, Iterable) else values
    chosen = [v if isinstance(v, str) and v in known else choice(v, name, known) for v in given]
    if len(set(chosen)) < len(chosen):
        raise ValueError(f"a {name} is named twice in {reprlib.repr(values)}")
    return tuple(chosen)


def section(values: Any, name: str, keys: Iterable[str]) -> dict[str, Any]:
    """A section's entries under their proper spelling. An unknown key is an error."""
    if not isinstance(values, Mapping | None):
        raise TypeError(f"{name} must be a mapping, got {type(values).__name__}")
    known = list(keys)
    entries = {choice(key, f"key of {name}", known): v for key, v in (values or {}).items()}
    if len(entries) != len(values or ()):
        raise ValueError(f"{name} gives a key twice: {', '.join(values or ())}")
    return entries


def step_minutes(value: Any, name: str = "delta_t_minutes") -> int:
    """A step length that fills a day with whole steps."""
    minutes = positive(value, name)
    if not minutes.is_integer() or MINUTES_PER_DAY % minutes:
        raise ValueError(f"{name} must be a whole number of minutes that divides 1440, got {value}")
    return int(minutes)


def refuse(value: Any, name: str, advice: str) -> None:
    """An argument that is known but not supported must be left at its empty default."""
    if not (value is None or (isinstance(value, int | float) and value == 0)):
        raise ValueError(f"{name} is not supported: {advice}")
