"""Evaluates the arithmetic of case files: matrices, indexing and a few functions. No eval."""

import re
from array import array
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from powerzoo._types import Floats
from powerzoo.case.script import Script

MAX_DEPTH = 50
MAX_TERMS = 500_000
MAX_COMPUTED_CELLS = 50_000_000
MAX_MATRIX_ROWS = 2_000_000
MAX_ROW_CHARS = 100_000

_CONSTANTS = {"pi": np.pi, "Inf": np.inf, "inf": np.inf, "NaN": np.nan, "nan": np.nan}
_FUNCTIONS: dict[str, Callable[[Floats], Floats]] = {
    "abs": np.abs,
    "acos": np.arccos,
    "asin": np.arcsin,
    "atan": np.arctan,
    "cos": np.cos,
    "sin": np.sin,
    "sqrt": np.sqrt,
    "tan": np.tan,
}
_OPERATORS: dict[str, Callable[[Floats, Floats], Floats]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
}
_ROW_ENDS = (";", "\n", "]")
_ROW = re.compile(r"[^;\n\]]*")
_BETWEEN_ROWS = re.compile(r"[;\s]*")
_TIGHT_COMMA = re.compile(r"\d,\d")
_SPACED_NUMBERS = re.compile(r"\d[ \t]+[-+]?\d")
_EMPTY_CELL = re.compile(r",\s*,")
_CHARS_WORTH_LOADTXT = 1000


class Evaluator:
    """Reads expressions at a script's cursor. Every value is a 2-D array, as in MATLAB."""

    def __init__(self, script: Script) -> None:
        self.script = script
        self.variables: dict[str, Floats] = {}
        self.names_read: set[str] = set()
        self._depth = self._terms = self._computed_cells = 0

    def expression(self, in_matrix: bool = False) -> Floats:
        script = self.script
        value = self._product(in_matrix)
        while script.token in ("+", "-"):
            # Within brackets "1 -2" is two numbers, and "1 - 2" or "1-2" is one.
            is_sign = (
                script.follows_space and not script.text[script.end : script.end + 1].isspace()
            )
            if in_matrix and is_sign:
                break
            value = self._apply(value, script.take(), self._product(in_matrix))
        return value

    def cells(self, name: str) -> tuple[Any, ...]:
        """Read "(rows, columns)" and return it as a NumPy index into the variable."""
        if name not in self.variables:
            self.script.fail(f"unsupported statement: {name} is not defined")
        n_rows, n_columns = self.variables[name].shape
        self.script.expect("(")
        rows = self._subscript(name, n_rows)
        self.script.expect(",")
        columns = self._subscript(name, n_columns)
        self.script.expect(")")
        self.spend(max(rows.size, 1) * max(columns.size, 1))
        return np.ix_(rows, columns)

    def spend(self, cells: int) -> None:
        """Bound the time and memory that a file can ask for."""
        self._terms += 1
        self._computed_cells += cells
        if self._terms > MAX_TERMS or self._computed_cells > MAX_COMPUTED_CELLS:
            self.script.fail(
                f"too much arithmetic: the limits are {MAX_TERMS:,} terms "
                f"and {MAX_COMPUTED_CELLS:,} computed numbers"
            )

    def _subscript(self, name: str, size: int) -> Any:
        if self.script.accept(":"):
            return np.arange(size)
        positions = self._positions(name, size)
        if not self.script.accept(":"):
            return positions
        last = self._positions(name, size)
        if positions.size != 1 or last.size != 1:
            self.script.fail(f"a range in {name} goes from one number to another")
        return np.arange(positions.item(), last.item() + 1)

    def _positions(self, name: str, size: int) -> Any:
        positions = self.expression().ravel()
        if not ((positions >= 1) & (positions <= size) & (positions % 1 == 0)).all():
            self.script.fail(f"an index into {name} is not a whole number from 1 to {size}")
        return positions.astype(np.intp) - 1

    def _product(self, in_matrix: bool) -> Floats:
        value = self._power(in_matrix)
        while self.script.token in ("*", "/", ".*", "./"):
            value = self._apply(value, self.script.take(), self._power(in_matrix))
        return value

    def _power(self, in_matrix: bool) -> Floats:
        sign = self._sign()
        value = self._primary(in_matrix)
        while self.script.token in ("^", ".^"):
            value = self._apply(value, self.script.take(), self._sign() * self._primary(in_matrix))
        return value if sign > 0 else -value

    def _sign(self) -> float:
        sign = 1.0
        while self.script.token in ("+", "-"):
            self.spend(0)
            sign = -sign if self.script.take() == "-" else sign
        return sign

    def _apply(self, left: Floats, operator: str, right: Floats) -> Floats:
        if operator == "^":
            elementwise = left.size == right.size == 1
        elif operator == "/":
            elementwise = right.size == 1
        else:
            same_shape = operator != "*" and left.shape == right.shape
            elementwise = same_shape or 1 in (left.size, right.size)
        if not elementwise:
            self.script.fail(f"unsupported statement: {left.shape} {operator} {right.shape}")
        self.spend(max(left.size, right.size))
        return _OPERATORS[operator[-1]](left, right)

    def _primary(self, in_matrix: bool) -> Floats:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            self.script.fail(f"brackets are nested more than {MAX_DEPTH} deep")
        value = self._operand(in_matrix)
        self._depth -= 1
        return value

    def _operand(self, in_matrix: bool) -> Floats:
        script = self.script
        token = script.token
        self.spend(0)
        if token == "[":
            table = self._plain_matrix()
            return self._matrix_by_rows() if table is None else table
        if token == "(":
            return self._bracketed()
        if token in self.variables:
            self.names_read.add(script.take())
            if script.token == "(" and not (in_matrix and script.follows_space):
                cells: Floats = self.variables[token][self.cells(token)]
                return cells
            self.spend(self.variables[token].size)
            return self.variables[token].copy()
        if token in _FUNCTIONS:
            script.take()
            argument = self._bracketed()
            self.spend(argument.size)
            return _FUNCTIONS[token](argument)
        if token in _CONSTANTS:
            return np.array([[_CONSTANTS[script.take()]]])
        if not token.lstrip(".")[:1].isdecimal():
            script.fail_unexpected("a number or a name defined above")
        return np.array([[float(script.take().lower().replace("d", "e"))]])

    def _bracketed(self) -> Floats:
        self.script.expect("(")
        value = self.expression()
        self.script.expect(")")
        return value

    def _plain_matrix(self) -> Floats | None:
        """Nearly every table is plain numbers, which NumPy reads at once."""
        script = self.script
        if (closed_at := script.text.find("]", script.end)) < 0:
            script.fail("the file is cut off: this '[' is never closed")
        if script.text.find("[", script.end, closed_at) >= 0:
            return None
        body = script.text[script.end : closed_at]
        if max(body.count(";"), body.count("\n")) > MAX_MATRIX_ROWS:
            script.fail(f"this matrix is over the limit of {MAX_MATRIX_ROWS:,} rows")
        rows = body.replace(";\n", "\n").replace(";", "\n").split("\n")
        is_worth_it = len(body) > _CHARS_WORTH_LOADTXT and any(map(str.strip, rows))
        if is_worth_it and max(map(len, rows)) <= MAX_ROW_CHARS:
            with suppress(ValueError):  # going row by row then reads it, or names the fault
                table: Floats = np.loadtxt(rows, comments=None, ndmin=2)
                script.seek(closed_at + 1)
                return table
        return None

    def _matrix_by_rows(self) -> Floats:
        script = self.script
        opened_at, position = script.start, script.end
        rows: list[Sequence[float]] = []
        starts: list[int] = []
        while True:
            position = _end_of(_BETWEEN_ROWS, script.text, position)
            if script.text.startswith("]", position):
                break
            row_end = _end_of(_ROW, script.text, position)
            if row_end == len(script.text):
                script.fail("the file is cut off: this '[' is never closed", opened_at)
            starts.append(position)
            script.seek(position)
            self.spend(0)
            text = script.text[position:row_end]
            if len(text) > MAX_ROW_CHARS:
                script.fail(f"this row is over the limit of {MAX_ROW_CHARS:,} characters")
            if _EMPTY_CELL.search(text):
                script.fail("this row has an empty cell")
            if _TIGHT_COMMA.search(text) and _SPACED_NUMBERS.search(text) and "(" not in text:
                script.fail("this row seems to have decimal commas: write 0,5 as 0.5")
            try:
                rows.append(array("d", map(float, text.replace(",", " ").split())))
                position = row_end
            except ValueError:
                rows.append(self._computed_row())
                position = script.start
        usual = Counter(map(len, rows)).most_common(1)[0][0] if rows else 0
        for row, start in zip(rows, starts, strict=True):
            if len(row) != usual:
                script.fail(f"this row has {len(row)} numbers where others have {usual}", start)
        script.seek(position + 1)
        return np.array(rows, float).reshape(len(rows), usual)

    def _computed_row(self) -> list[float]:
        script = self.script
        row: list[float] = []
        while script.token not in _ROW_ENDS:
            value = self.expression(in_matrix=True)
            if value.size != 1:
                script.fail("unsupported statement: a matrix within a matrix")
            row.append(value.item())
            if not (script.accept(",") or script.follows_space or script.token in _ROW_ENDS):
                script.fail_unexpected("a space before the next number")
        return row


def _end_of(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position
