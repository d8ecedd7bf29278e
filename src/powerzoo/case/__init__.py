"""Power networks: the bundled cases and MATPOWER files."""

from powerzoo.case.case import Case
from powerzoo.case.library import CaseLike, list_cases, load_case
from powerzoo.case.script import CaseFileError

__all__ = ["Case", "CaseFileError", "CaseLike", "list_cases", "load_case"]
