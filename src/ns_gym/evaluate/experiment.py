"""Runs many episodes of one agent, and writes them down."""

import csv
import math
import multiprocessing
import os
import pickle
import reprlib
import statistics
import sys
import time
import traceback
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, TextIO

from gymnasium import Space
from gymnasium.vector.utils import CloudpickleWrapper
from numpy.random import SeedSequence

from ns_gym import _check
from ns_gym._config import REQUIRED
from ns_gym._random import GENERATORS, reseed
from ns_gym.base.wrapper import Env
from ns_gym.evaluate.episode import DEFAULT_MAX_STEPS, check_agent, play
from ns_gym.evaluate.results import COLUMNS, steps_as_json

MAX_WORKERS = 256

Row = tuple[float, str, int, int, int, float]  # in the order of COLUMNS


@dataclass(frozen=True)
class Trial:
    """Plays the episode with a given number, on an env of its own."""

    config: Mapping[str, Any]
    make_env: Callable[[Any], Env]
    agent: Any
    first_seed: int
    max_steps: int
    sources: list[tuple[Any, int]]  # of the agent's randomness, each with a first draw from it

    def __call__(self, sample_id: int) -> Row:
        seed, started = self.first_seed + sample_id, time.perf_counter()
        for source, key in self.sources:  # or every worker would repeat the same draws
            reseed(source, SeedSequence([key, seed]))
        device = self.config.get("device") if _holds_network(self.agent) else None
        with _check.environment(self.make_env(self.config), "what make_env returns") as env:
            steps = list(play(env, self.agent, seed, self.max_steps, device))
        seconds = time.perf_counter() - started
        total = sum(step.reward for step in steps)
        return total, steps_as_json(steps), len(steps), seed, sample_id, seconds


def run_experiment(
    config: Mapping[str, Any], make_env: Callable[[Any], Env], agent: Any, multiprocess: bool = True
) -> None:
    """Play episodes, write ``<name>.csv`` and ``<name>.log``, and print the mean return.

    Episode i runs on a new ``make_env(config)``, reset with ``seed + i``. An error is logged and
    raised; the episodes before it are then in ``<name>.partial.csv``.

    Config:
        results_dir, logs_dir, experiment_name: where the two files go. They are replaced.
        num_exp: the number of episodes; by default 1.
        num_workers: the number of processes, if ``multiprocess``; by default 1. They are spawned,
            so a script needs ``if __name__ == "__main__":``.
        seed, max_steps: by default 0 and 10,000.
        device: an agent that is or holds a torch module sees tensors on it.
    """
    if not isinstance(config, Mapping):
        raise TypeError(f"config must be a dict, got {reprlib.repr(config)}")
    if not callable(make_env):
        raise TypeError(f"make_env must be callable, got {reprlib.repr(make_env)}")
    check_agent(agent)
    results_path, log_path = _paths(config)
    episodes = _check.integer(config.get("num_exp", 1), "num_exp", 1)
    workers = _check.integer(config.get("num_workers", 1), "num_workers", 1, MAX_WORKERS)
    workers = min(workers, episodes) if _check.flag(multiprocess, "multiprocess") else 1
    first_seed = _check.integer(config.get("seed", 0), "seed", 0)
    max_steps = _check.integer(config.get("max_steps", DEFAULT_MAX_STEPS), "max_steps", 1)
    trial = Trial(config, make_env, agent, first_seed, max_steps, _random_sources(agent))
    in_turn = (trial(sample_id) for sample_id in range(episodes))
    rows = in_turn if workers == 1 else _in_parallel(trial, episodes, workers)

    for path in (results_path, log_path):
        path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = results_path.with_suffix(".partial.csv")
    with log_path.open("w", encoding="utf-8") as log:
        _log(log, f"{episodes} episodes of {type(agent).__name__} from seed {first_seed}")
        try:
            with closing(rows):  # ends the workers, wherever an error lands
                returns = _write(rows, unfinished, log)
        except BaseException:
            _log(log, traceback.format_exc())
            raise
        unfinished.replace(results_path)
        summary = f"{config['experiment_name']}: {_summary(returns)}"
        _log(log, summary)
    print(summary)


def _paths(config: Mapping[str, Any]) -> tuple[Path, Path]:
    if missing := [key for key in (*REQUIRED, "experiment_name") if config.get(key) is None]:
        raise ValueError(f"the config must set {' and '.join(missing)}")
    name = str(config["experiment_name"])
    if not name or not set(name).isdisjoint("/\\\0"):
        raise ValueError(f"experiment_name must be a file name with no folder, got {name!r}")
    for key in REQUIRED:
        if not isinstance(config[key], str | os.PathLike):
            raise TypeError(f"{key} must be a path, got {reprlib.repr(config[key])}")
    results_dir, logs_dir = (Path(config[key]).expanduser() for key in REQUIRED)
    return results_dir / f"{name}.csv", logs_dir / f"{name}.log"


def _write(rows: Iterator[Row], path: Path, log: TextIO) -> list[float]:
    returns = []
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS)
        for row in rows:
            writer.writerow(row)
            total, _, n_steps, seed, sample_id, _ = row
            _log(log, f"episode {sample_id}, seed {seed}: return {total:.6g} in {n_steps} steps")
            returns.append(total)
    return returns


def _log(log: TextIO, text: str) -> None:
    print(time.strftime("%Y-%m-%d %H:%M:%S"), text, file=log, flush=True)


def _summary(returns: list[float]) -> str:
    if len(returns) == 1:
        return f"return {returns[0]:.6g} in 1 episode"
    mean = statistics.fmean(returns)
    error = math.dist(returns, [mean] * len(returns)) / math.sqrt(len(returns) * (len(returns) - 1))
    return f"mean return {mean:.6g} ± {error:.3g} (standard error) in {len(returns)} episodes"


def _random_sources(agent: Any) -> list[tuple[Any, int]]:
    """The generators and spaces, at any depth, of an agent that has no ``seed`` method."""
    if callable(getattr(agent, "seed", None)):
        return []
    sources: list[Any] = []
    waiting, seen = [agent], set()
    while waiting:
        part = waiting.pop()
        if id(part) in seen or isinstance(part, type | ModuleType):
            continue
        seen.add(id(part))
        if isinstance(part, (Space, *GENERATORS)):
            sources.append(part)
        elif isinstance(part, list | tuple | dict):
            waiting += part.values() if isinstance(part, dict) else part
        else:
            waiting += getattr(part, "__dict__", {}).values()
    return [
        (source, int(getattr(source, "np_random", source).random() * 2**53)) for source in sources
    ]


def _holds_network(agent: Any) -> bool:
    torch = sys.modules.get("torch")
    members = (agent, *getattr(agent, "__dict__", {}).values())
    return torch is not None and any(isinstance(member, torch.nn.Module) for member in members)


_worker_trial: Trial  # set once in each worker, so that the agent is sent only once


def _start_worker(pickled_trial: bytes) -> None:
    global _worker_trial
    _worker_trial = pickle.loads(pickled_trial).fn


def _run_in_worker(sample_id: int) -> Row:
    return _worker_trial(sample_id)


def _in_parallel(trial: Trial, episodes: int, workers: int) -> Generator[Row, None, None]:
    """The rows in order. Forking is avoided, since it can hang a process that has used torch."""
    pickled = pickle.dumps(CloudpickleWrapper(trial))  # type: ignore[arg-type]
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(workers, context, _start_worker, (pickled,))
    running = deque[Future[Row]]()
    try:
        for sample_id in range(episodes):
            running.append(pool.submit(_run_in_worker, sample_id))
            if len(running) > 8 * workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    except BaseException:
        for process in list(pool._processes.values()):  # or an error would wait for their episodes
            process.terminate()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
