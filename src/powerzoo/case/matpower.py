"""Reads MATPOWER case files, including the statements with which some convert their units."""

import re
from pathlib import Path

import numpy as np

from powerzoo._types import Floats
from powerzoo.case.case import Case
from powerzoo.case.columns import Branch, Gen
from powerzoo.case.conversions import unconverted_units
from powerzoo.case.expressions import MAX_DEPTH, Evaluator
from powerzoo.case.script import STRING, CaseFileError, Script

MAX_FILE_BYTES = 128 * 2**20

# What MATPOWER's idx_* functions return, in order: files unpack them by position.
_INDEX_FUNCTIONS = {
    "idx_bus": (
        "PQ PV REF NONE BUS_I BUS_TYPE PD QD GS BS BUS_AREA VM VA BASE_KV ZONE VMAX VMIN "
        "LAM_P LAM_Q MU_VMAX MU_VMIN",
        (*range(1, 5), *range(1, 18)),
    ),
    "idx_brch": (
        "F_BUS T_BUS BR_R BR_X BR_B RATE_A RATE_B RATE_C TAP SHIFT BR_STATUS PF QF PT QT "
        "MU_SF MU_ST ANGMIN ANGMAX MU_ANGMIN MU_ANGMAX",
        (*range(1, 12), *range(14, 20), 12, 13, 20, 21),
    ),
    "idx_gen": (
        "GEN_BUS PG QG QMAX QMIN VG MBASE GEN_STATUS PMAX PMIN MU_PMAX MU_PMIN MU_QMAX MU_QMIN "
        "PC1 PC2 QC1MIN QC1MAX QC2MIN QC2MAX RAMP_AGC RAMP_10 RAMP_30 RAMP_Q APF",
        (*range(1, 11), *range(22, 26), *range(11, 22)),
    ),
    "idx_cost": ("PW_LINEAR POLYNOMIAL MODEL STARTUP SHUTDOWN NCOST COST", (1, 2, *range(1, 6))),
}
_FIELDS = ("baseMVA", "bus", "gen", "branch", "areas", "gencost")  # as version 1 returns them
_GEN_COLUMNS_OF_VERSION_2 = 21
_SEPARATORS = (";", ",", "\n")
_BLOCK_OPENERS = ("if", "for", "parfor", "while", "switch", "try")
_CELL_PIECE = re.compile(rf"{STRING}|[{{}}]")


def read_matpower(path: Path) -> Case:
    """Read a case file. A statement outside the small grammar is refused, never run."""
    with path.expanduser().open(encoding="utf-8-sig", errors="replace") as file:
        text = file.read(MAX_FILE_BYTES + 1)
    if len(text) > MAX_FILE_BYTES:
        raise CaseFileError(f"{path} is over the limit of {MAX_FILE_BYTES // 2**20} MiB")
    if "\0" in text:
        raise CaseFileError(f"{path} is not UTF-8 text: save it as a plain MATPOWER .m file")
    with np.errstate(all="ignore"):  # Case names the cell that a NaN or an overflow lands in.
        interpreter = _Interpreter(Script(text, str(path)))
        fields = interpreter.run()
    for name in _FIELDS[:4]:
        if name not in fields:
            raise CaseFileError(f"{path} has no mpc.{name}: it is cut off, or not a MATPOWER case")
    if fields["baseMVA"].size != 1:
        raise CaseFileError(f"{path}: mpc.baseMVA must be one number")
    tables = {name: fields[name] for name in ("bus", "gen", "branch", "gencost") if name in fields}
    is_narrow = tables["gen"].shape[1] < _GEN_COLUMNS_OF_VERSION_2
    if interpreter.version == "1" or (interpreter.version is None and is_narrow):
        # Version 1 has results in the columns where version 2 has limits of angle and ramps.
        tables["gen"] = tables["gen"][:, : len(Gen)]
        tables["branch"] = tables["branch"][:, : len(Branch)]
    try:
        case = Case(path.stem, fields["baseMVA"].item(), **tables)
    except ValueError as error:
        raise CaseFileError(f"{path}: {error}") from None
    if problem := unconverted_units(case, text, interpreter.as_written, interpreter.unused_name()):
        raise CaseFileError(f"{path}: {problem}")
    return case


class _Interpreter(Evaluator):
    """Carries out a file's statements.

    Attributes:
        version: as the file declares it, if it does.
        as_written: the first four columns of ``bus`` and ``branch``, before any conversion.
    """

    def __init__(self, script: Script) -> None:
        super().__init__(script)
        self.version: str | None = None
        self.as_written: dict[str, Floats] = {}
        self._prefix = "mpc."
        self._field_of: dict[str, str] = {}  # by the name that the file has for it
        self._set_up: list[list[str]] = []  # for each statement that sets no field, its names
        self._unused_since: int | None = None

    def run(self) -> dict[str, Floats]:
        """Carry out the file, and return the numeric fields of the case that it builds."""
        script = self.script
        self._skip_separators()
        self._header()
        self._statements(depth=0)
        if script.accept("end", "endfunction", "return"):
            self._skip_separators()
            script.accept("end", "endfunction")
            self._skip_separators()
        if script.token:
            script.fail_unexpected("the end of the file")
        if self._unused_since is not None:
            script.fail(
                "the file is cut off: nothing uses what it sets up here", self._unused_since
            )
        return {
            field: self.variables[name]
            for name, field in self._field_of.items()
            if name in self.variables
        }

    def unused_name(self) -> str | None:
        """A name from the first statement that sets up what nothing goes on to use."""
        return next((names[0] for names in self._set_up if self.names_read.isdisjoint(names)), None)

    def _header(self) -> None:
        """A file returns one struct or, in version 1, each field by itself."""
        script = self.script
        outputs = ["mpc"]
        if script.accept("function"):
            outputs = self._names() if script.token == "[" else [self._name()]
            script.expect("=")
            self._name()
            if script.accept("("):
                script.expect(")")
        if len(outputs) == 1:
            self._prefix = f"{outputs[0]}."
            self._field_of = {self._prefix + field: field for field in _FIELDS}
            return
        if not 4 <= len(outputs) <= len(_FIELDS):
            script.fail(f"a version 1 case returns [{', '.join(_FIELDS)}], or the first four")
        self.version, self._field_of = "1", dict(zip(outputs, _FIELDS, strict=False))
        if outputs[4:] == ["gencost"]:
            self._field_of["gencost"] = "gencost"

    def _statements(self, depth: int) -> None:
        script = self.script
        self._skip_separators()
        while script.token not in ("", "end", "endif", "endfunction", "return"):
            start = script.start
            if script.accept("if"):
                self._if_block(depth + 1)
            elif script.accept("define_constants"):
                for constants, values in _INDEX_FUNCTIONS.values():
                    self._define(constants.split(), values)
            else:
                names = self._unpack() if script.token == "[" else [self._assign()]
                if names[0] in self._field_of or names[0].startswith(self._prefix):
                    self._unused_since = None
                else:
                    self._unused_since = start
                    self._set_up.append(names)
            # A last number with nothing after it may have lost digits.
            closed = not script.token and script.text.rstrip().endswith(("]", "}", "end"))
            if script.token not in _SEPARATORS and not closed:
                script.fail_unexpected("the end of the statement")
            self._skip_separators()

    def _assign(self) -> str:
        script = self.script
        target = self._name()
        if script.token == "(":
            cells = self.cells(target)
            script.expect("=")
            value = self.expression()
            shape = (cells[0].size, cells[1].size)
            if value.size != 1 and value.shape != shape:
                script.fail(f"cannot put {value.shape} numbers into {shape} cells of {target}")
            self.variables[target][cells] = value
            return target
        if target == self._prefix[:-1] or script.token != "=":
            script.fail_unexpected(f"an assignment, as in {self._prefix}bus = [...]")
        script.take()
        if target == f"{self._prefix}version":
            if (version := script.token.strip("'\"").removesuffix(".0")) not in ("1", "2"):
                script.fail_unexpected("version '1' or '2'")
            self.version = version
            script.take()
        elif script.token == "{":
            self._skip_cell_array()
        elif script.token[:1] in ("'", '"') and len(script.token) > 1:
            script.take()
        else:
            value = self.variables[target] = self.expression()
            if (field := self._field_of.get(target)) in ("bus", "branch"):
                self.as_written.setdefault(field, value[:, :4].copy())
            return target
        self.variables.pop(target, None)
        return target

    def _names(self) -> list[str]:
        script = self.script
        script.expect("[")
        names: list[str] = []
        while not (names and script.accept("]")):
            names.append(script.take() if script.token == "~" else self._name())
            script.accept(",")
        return names

    def _unpack(self) -> list[str]:
        """[PQ, PV, ...] = idx_bus"""
        script = self.script
        names = self._names()
        script.expect("=")
        if script.token not in _INDEX_FUNCTIONS:
            script.fail_unexpected(" or ".join(_INDEX_FUNCTIONS))
        values = _INDEX_FUNCTIONS[script.token][1]
        if len(names) > len(values):
            script.fail(f"{script.token} gives {len(values)} values, not {len(names)}")
        self._define(names, values)
        script.take()
        return names

    def _define(self, names: list[str], values: tuple[int, ...]) -> None:
        for name, value in zip(names, values, strict=False):
            self.spend(1)
            self.variables[name] = np.array([[float(value)]])

    def _if_block(self, depth: int) -> None:
        script = self.script
        condition = self.expression()
        if condition.size != 1 or script.token not in _SEPARATORS or depth > MAX_DEPTH:
            script.fail("unsupported statement: 'if' takes one number, and nests 50 deep at most")
        if condition.item():
            self._statements(depth)
        else:
            self._skip_block()
        if not script.accept("endif"):
            script.expect("end")
        self._unused_since = None

    def _skip_block(self) -> None:
        """Move to the end of a block that does not run."""
        script = self.script
        blocks = brackets = 0
        while script.token:
            self.spend(0)
            brackets += (script.token in "([{") - (script.token in ")]}")
            if not brackets:
                if script.token in ("else", "elseif") and not blocks:
                    script.fail(f"unsupported statement: {script.token}")
                blocks += (script.token in _BLOCK_OPENERS) - (script.token in ("end", "endif"))
                if blocks < 0:
                    return
            script.take()

    def _skip_cell_array(self) -> None:
        """Names and other labels play no part in the physics."""
        script = self.script
        depth = 0
        for piece in _CELL_PIECE.finditer(script.text, script.start):
            depth += (piece[0] == "{") - (piece[0] == "}")
            if depth > MAX_DEPTH:
                script.fail(f"brackets are nested more than {MAX_DEPTH} deep")
            if not depth:
                script.seek(piece.end())
                return
        script.fail("the file is cut off: this '{' is never closed")

    def _skip_separators(self) -> None:
        while self.script.accept(*_SEPARATORS):
            self.spend(0)

    def _name(self) -> str:
        self.spend(0)
        if not self.script.token[:1].isalpha():
            self.script.fail_unexpected("a name")
        return self.script.take()
