"""The state of a batch of envs. A single env is a batch of one."""

import secrets
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from powerzoo._sharing import CheapCopy
from powerzoo._stage import Pipeline
from powerzoo._threads import run_chunks
from powerzoo._types import Floats, Indices, Observation
from powerzoo._validate import choice, flag, integer
from powerzoo.envs.engine.model import Model, Program

MAX_ENVS = 2**22
MAX_STATE_BYTES = 16 * 2**30
RESET_OPTIONS = ("day_id", "randomize_soc")

_SEEDS = 2**53  # what a float64 column holds exactly


def checked_seed(seed: Any) -> int | None:
    return None if seed is None else integer(seed, "seed", 0)


def with_day(options: Mapping[str, Any] | None, day_id: int | None) -> Any:
    """The reset options, with a ``day_id`` that was given as a keyword among them."""
    return options if day_id is None else {**(options or {}), "day_id": day_id}


class Simulator(CheapCopy):
    """One row of ``table`` for each env; nothing else changes as they run.

    ``views`` holds each env's grid, where the model has stages written in Python that need it.
    """

    def __init__(self, model: Model, n_envs: int = 1, threads: int = 1, most: int = 1) -> None:
        if 8 * n_envs * len(model.initial_row) > MAX_STATE_BYTES:
            raise ValueError(f"the state of {n_envs:,} such envs would be over the 16 GiB limit")
        self.model = model
        self.threads = threads
        self._most = most  # envs in one call of the kernels
        self.views: list[Any] = []
        self.table: Floats = np.tile(np.array(model.initial_row, float), (n_envs, 1))
        self.seed(secrets.randbelow(_SEEDS))

    def seed(self, seed: int, envs: Indices | None = None) -> None:
        """Restart the random streams: env ``i`` gets the one numbered ``seed + i``."""
        rows: Any = envs
        if envs is None:  # a plain index is many times faster, and planners reseed every copy
            rows = 0 if len(self.table) == 1 else np.arange(len(self.table))
        self.table[rows, self.model["seed"]] = (seed % _SEEDS + rows) % _SEEDS
        self.table[rows, self.model["draws"]] = 0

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
            if np.shape(day_id) not in ((), (len(self.table),)):
                raise ValueError(f"day_id has shape {np.shape(day_id)}: give one, or one per env")
            days = [
                integer(day, "day_id", 0, model.n_days - 1) for day in np.ravel(day_id).tolist()
            ]
            requests[model["requested_day"]] = np.broadcast_to(days, len(self.table))
        if flag(options.get("randomize_soc", False), "randomize_soc"):
            switches = [model[name] for name in model.spans if name.endswith("/randomize_soc")]
            requests |= dict.fromkeys(switches, np.ones(len(self.table)))
        return requests

    def request(self, requests: dict[int, Any], envs: Indices | slice = slice(None)) -> None:
        for column, values in requests.items():
            self.table[envs, column] = values[envs]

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
                    try:
                        part(self.views[env], given[env] if given else {})
                    except BaseException:
                        table[env, self.model["running"]] = False  # it is halfway through a step
                        raise
            elif self.threads == 1 and count <= self._most:
                part.run(table, envs, actions, observations, report, 0, count)
            else:
                work = partial(part.run, table, envs, actions, observations, report)
                run_chunks(work, count, self.threads, self._most)
