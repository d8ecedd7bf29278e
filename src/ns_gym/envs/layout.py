"""Turns a map of letters into the cells of a ``SlipTable``."""

import reprlib
from collections.abc import Callable, Mapping, Sequence

from ns_gym import _check

Move = tuple[int, float, bool]  # next state, reward, terminated
Cells = tuple[tuple[int, tuple[Move, ...]], ...]

LEFT_DOWN_RIGHT_UP = ((0, -1), (1, 0), (0, 1), (-1, 0))
UP_RIGHT_DOWN_LEFT = ((-1, 0), (0, 1), (1, 0), (0, -1))


def rewards_by_letter(
    defaults: Mapping[str, float], modified: Mapping[str, float] | None
) -> dict[str, float]:
    """The defaults, with a user's changes to some or all of them."""
    if not isinstance(modified, Mapping | None):
        raise TypeError(f"modified_rewards must be a dict by letter, got {reprlib.repr(modified)}")
    changes = {
        _check.choice(letter, "letter", defaults): _check.number(reward, f"the reward for {letter}")
        for letter, reward in (modified or {}).items()
    }
    return {**defaults, **changes}


def lay_out(
    rows: Sequence[str],
    directions: Sequence[tuple[int, int]],
    enter: Callable[[int, str], Move],
    stay: Mapping[str, float],
    first_right_column: int | None = None,
) -> Cells:
    """Each state's zone and moves. The edges of the map block.

    Args:
        enter: what comes of a move onto a state with a letter.
        stay: the letters that are never left, with the reward for each further step.
        first_right_column: where zone 1 begins; by default all is zone 0.
    """
    height, width = len(rows), len(rows[0])
    entries = [enter(state, letter) for state, letter in enumerate("".join(rows))]

    def moves(row: int, column: int) -> tuple[Move, ...]:
        if rows[row][column] in stay:
            return ((row * width + column, stay[rows[row][column]], True),)
        targets = ((row + down, column + right) for down, right in directions)
        inside = (
            (y, x) if 0 <= y < height and 0 <= x < width else (row, column) for y, x in targets
        )
        return tuple(entries[y * width + x] for y, x in inside)

    return tuple(
        (int(column >= (first_right_column or width)), moves(row, column))
        for row in range(height)
        for column in range(width)
    )
