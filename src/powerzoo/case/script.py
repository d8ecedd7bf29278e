"""Splits the text of a MATLAB script into tokens, keeping track of lines."""

import re
from typing import NoReturn

MAX_COMMENTS = 4_000_000  # strings count too

# Stands for "..." and its line break: it separates like a space but still counts as a line.
CONTINUATION = "\v"

STRING = r"'[^'\n]*'|\"[^\"\n]*\""
_BLOCK_MARK = re.compile(r"^[ \t]*[%#]([{}])[ \t]*$", re.MULTILINE)
_COMMENT = re.compile(rf"(?=['\"%#.])(?:({STRING})|[%#][^\n]*|(\.\.\.[^\n]*\n?))")
_TOKEN = re.compile(
    rf"([^\S\n]*)((?:\d+(?:\.(?![*/^])\d*)?|\.\d+)(?:[eEdD][-+]?\d+)?"
    rf"|[A-Za-z]\w*(?:\.[A-Za-z]\w*)*|(?:{STRING}){{1,1000}}|\.[*/^]|\n\s*|.|\Z)"
)


class CaseFileError(ValueError):
    """A file is not a MATPOWER case that can be read safely."""


class Script:
    """A cursor over a script without its comments. ``token`` is empty at the end."""

    def __init__(self, text: str, source: str) -> None:
        self._source = source
        text = self._without_blocks(text)
        self.text, n_found = _COMMENT.subn(_without_comment, text, count=MAX_COMMENTS + 1)
        if n_found > MAX_COMMENTS:
            raise CaseFileError(f"{source} has over {MAX_COMMENTS:,} comments and strings")
        self.seek(0)

    def seek(self, position: int) -> None:
        match = _TOKEN.match(self.text, position)
        assert match is not None  # the pattern takes any character, or the end
        self.follows_space = bool(match[1])
        self.token = "\n" if match[2].startswith("\n") else match[2]
        self.start, self.end = match.span(2)

    def take(self) -> str:
        token = self.token
        self.seek(self.end)
        return token

    def accept(self, *tokens: str) -> bool:
        found = self.token in tokens
        if found:
            self.take()
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            self.fail_unexpected(f"'{token}'")

    def fail_unexpected(self, wanted: str) -> NoReturn:
        if not self.token:
            self.fail(f"the file is cut off: expected {wanted}")
        found = "the end of the line" if self.token == "\n" else repr(self.token[:40])
        self.fail(f"unsupported statement: expected {wanted}, found {found}")

    def fail(self, problem: str, position: int | None = None) -> NoReturn:
        before = self.text[: self.start if position is None else position]
        line = 1 + before.count("\n") + before.count(CONTINUATION)
        raise CaseFileError(f"{self._source}, line {line}: {problem}")

    def _without_blocks(self, text: str) -> str:
        """Blank out %{ ... %} comments, which may nest."""
        pieces, kept_from, opened_at, depth = [], 0, 0, 0
        for mark in _BLOCK_MARK.finditer(text) if "%{" in text or "#{" in text else ():
            if mark[1] == "{":
                opened_at = opened_at if depth else mark.start()
                depth += 1
            elif depth:
                depth -= 1
                if not depth:
                    blank_lines = "\n" * text.count("\n", opened_at, mark.end())
                    pieces += [text[kept_from:opened_at], blank_lines]
                    kept_from = mark.end()
        if depth:
            self.text = text
            self.fail("the file is cut off: this block comment is never closed", opened_at)
        return "".join([*pieces, text[kept_from:]])


def _without_comment(match: re.Match[str]) -> str:
    return match[1] or (CONTINUATION if match[2] else "")
