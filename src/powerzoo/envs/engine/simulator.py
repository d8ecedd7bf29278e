"""The state of a batch of envs. A single env is a batch of one."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from powerzoo._clock import CLOCK_FIELDS
from powerzoo._sharing import CheapCopy
from powerzoo._stage import Pipeline
from powerzoo._threads import run_chunks
from powerzoo._types import Floats, Indices, Observation
from powerzoo._validate import choice, flag, integer
from powerzoo.envs.engine.model import Model, Program

MAX_ENVS = 2**22
MAX_STATE_BYTES = 16 * 2**30
RESET_OPTIONS = ("day_id", "randomize_soc")

# Every row starts with the clock.
SEED, DRAWS, RUNNING = map(CLOCK_FIELDS.index, ("seed", "draws", "running"))
_BLOCK = 2**52  # of seeds; a float64 column holds the first two blocks exactly


def checked_seed(seed: Any) -> int | None:
    return None if seed is None else whole_seed(seed)


def whole_seed(seed: Any) -> int:
    """A seed of any size, even one that no float could hold."""
    return seed if type(seed) is int and seed >= 0 else integer(seed, "seed", 0)


def _stream_of(block: int, places: Any) -> Any:
    """A seed below 2**53 numbers its stream. Others are hashed onto the even numbers above."""
    if block < 2:
        return block * _BLOCK + places
    shift = int.from_bytes(hashlib.blake2s(b"%x" % block).digest()[:7], "little")
    return 2 * (_BLOCK + (places + shift) % _BLOCK)


def checked_days(day_id: Any, n_envs: int, n_days: int) -> list[int]:
    """One day, or one for each env."""
    if np.shape(day_id) not in ((), (n_envs,)):
        raise ValueError(f"day_id has shape {np.shape(day_id)}: give one, or one per env")
    return [integer(day, "day_id", 0, n_days - 1) for day in np.ravel(day_id).tolist()]


def with_day(options: Mapping[str, Any] | None, day_id: int | None) -> Any:
    """The reset options, with a ``day_id`` that was given as a keyword among them."""
    return options if day_id is None else {**(options or {}), "day_id": day_id}


class Simulator(CheapCopy):
    """One row of ``table`` for each env; nothing else changes as they run.

    ``views`` holds each env's grid, where the model has stages written in Python that need it.
    """

    is_seeded = False
    is_whole = True  # false during a step or a reset, and so after one that was cut short
    n_moves = 0  # the steps and resets that have begun
    requested: tuple[int, ...] = ()  # the columns that the last reset's options set

    def __init__(self, model: Model, n_envs: int = 1, threads: int = 1, most: int = 1) -> None:
        if 8 * n_envs * len(model.initial_row) > MAX_STATE_BYTES:
            raise ValueError(f"the state of {n_envs:,} such envs would be over the 16 GiB limit")
        self.model = model
        self.threads = threads
        self._most = most  # envs in one call of the kernels
        self.views: list[Any] = []
        self.table: Floats = np.tile(np.array(model.initial_row, float), (n_envs, 1))

    def seed_each(self, seed: int, envs: Indices) -> None:
        """Restart some random streams: env ``i`` gets that of ``seed + i``."""
        block, place = divmod(seed, _BLOCK)
        is_in_next, places = np.divmod(place + envs.astype(np.int64), _BLOCK)
        streams = np.where(is_in_next, _stream_of(block + 1, places), _stream_of(block, places))
        self._set_streams(envs, streams)

    def seed(self, seed: int, env: int = 0) -> None:
        """Restart one env's random stream."""
        self._set_streams(env, _stream_of(*divmod(seed, _BLOCK)))

    def _set_streams(self, rows: Indices | int, streams: Any) -> None:
        self.table[rows, SEED] = streams
        self.table[rows, DRAWS] = 0
        self.is_seeded = True

    def take_settings(self, other: "Simulator") -> None:
        """Go on with another's random streams, and with the tunables that both models have."""
        for name in ("seed", "draws", *other.model.tunables):
            if name in self.model.spans:
                self.table[:, self.model[name]] = other.table[:, other.model[name]]
        self.is_seeded = other.is_seeded

    def tunable(self, env: int, name: str) -> float:
        return self.table.item(env, self.model[name])

    def checked_options(self, options: Mapping[str, Any] | None) -> dict[int, Any]:
        """The columns that reset options set, with their values."""
        if options is None:
            return {}
        if not isinstance(options, Mapping):
            raise TypeError(f"options must be a dict, got {type(options).__name__}")
        model, requests = self.model, dict[int, Any]()
        for key in options:
            # Resources written in Python are handed all options, and may know others.
            if key not in RESET_OPTIONS and not model.hosted:
                known = choice(key, "reset option", RESET_OPTIONS)
                raise ValueError(f"unknown reset option {key!r}: write it as {known!r}")
        if (day_id := options.get("day_id")) is not None:
            days = checked_days(day_id, len(self.table), model.n_days)
            requests[model["requested_day"]] = np.broadcast_to(days, len(self.table))
        if flag(options.get("randomize_soc", False), "randomize_soc"):
            switches = [model[name] for name in model.spans if name.endswith("/randomize_soc")]
            requests |= dict.fromkeys(switches, np.ones(len(self.table)))
        return requests

    def request(self, requests: dict[int, Any], envs: Indices | slice = slice(None)) -> None:
        """Set up the next reset, with nothing left of one that was cut short."""
        for column in self.requested:
            self.table[:, column] = self.model.initial_row[column]
        self.requested = tuple(requests)
        for column, values in requests.items():
            self.table[envs, column] = values[envs]

    def advance(
        self,
        program: Program,
        action: Floats | None,
        observation: Observation | None,
        given: Sequence[Mapping[str, Any]] | None,
    ) -> None:
        """Run a single env's step or reset, and note whether it got to its end."""
        self.is_whole = False
        self.n_moves += 1
        if len(program) == 1 and type(part := program[0]) is Pipeline:
            part.run(self.table, None, action, observation, None, 0, 1)
        else:
            self.run(program, action, observation, None, None, given)
        self.is_whole = True

    def run(
        self,
        program: Program,
        actions: Floats | None = None,
        observations: Observation | None = None,
        report: Floats | None = None,
        envs: Indices | None = None,
        given: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        """Run a program on ``envs`` (by default all). ``given`` is for Python stages, by env."""
        table = self.table
        count = len(table) if envs is None else len(envs)
        for part in program:
            if not isinstance(part, Pipeline):
                for env in range(count) if envs is None else envs.tolist():
                    part(self.views[env], given[env] if given else {})
            elif self.threads == 1 and count <= self._most:
                part.run(table, envs, actions, observations, report, 0, count)
            else:
                work = partial(part.run, table, envs, actions, observations, report)
                run_chunks(work, count, self.threads, self._most)
