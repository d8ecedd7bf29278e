"""Play a task with a baseline policy in a native batch; print return, cost and speed."""

import time
from argparse import ArgumentParser, Namespace

from powerzoo.commands.table import print_table
from powerzoo.commands.task_options import add_task_arguments, task_keywords

# An env or an oracle that solves in Python gains nothing from a large batch.
_USUAL_ENVS, _PYTHON_ENVS = 1024, 16


def add_arguments(parser: ArgumentParser) -> None:
    add_task_arguments(parser, split="train")
    parser.add_argument(
        "--policy",
        help="idle, random, greedy, rule or oracle (default: rule; idle for an atomic preset)",
    )
    parser.add_argument("--envs", type=int, help=f"the batch's size (default: {_USUAL_ENVS})")
    parser.add_argument("--episodes", type=int, default=1, help="for each env (default: 1)")
    parser.add_argument("--threads", type=int, help="default: the cores that pay off")
    parser.add_argument("--plot", metavar="FILE", help="draw the first episode, as in episode.png")


def execute(arguments: Namespace) -> int:
    import numpy as np
    from tqdm import tqdm

    from powerzoo._validate import integer
    from powerzoo.benchmarks import baseline, evaluate, plot_episode
    from powerzoo.benchmarks.plots import checked_picture_path
    from powerzoo.tasks import make_task, make_task_env, make_task_vec
    from powerzoo.tasks.make import name_or_config

    keywords = task_keywords(arguments)
    n_episodes = integer(arguments.episodes, "--episodes", 1)
    picture = None if arguments.plot is None else checked_picture_path(arguments.plot)
    name = name_or_config(arguments.task)
    task = make_task(name, **keywords)
    grid = task.create_scenario().grid
    kind = task.default_baseline if arguments.policy is None else arguments.policy
    n_envs = arguments.envs
    if n_envs is None:
        is_slow = grid.model.runs_python or kind.casefold() == "oracle"
        n_envs = _PYTHON_ENVS if is_slow else _USUAL_ENVS
    envs = make_task_vec(name, n_envs, threads=arguments.threads, **keywords)
    policy = baseline(kind, envs, arguments.seed)
    spec = task.constraint_spec()

    total_return = total_cost = over_threshold = env_seconds = 0.0
    n_steps = n_episodes * grid.max_episode_steps * n_envs
    with tqdm(total=n_steps, unit="step", unit_scale=True, delay=1, leave=False) as progress:
        for episode in range(n_episodes):
            observations, info = envs.reset(seed=None if episode else arguments.seed)
            policy.reset()
            costs = np.zeros_like(info["selected_constraint_costs"])
            for _ in range(grid.max_episode_steps):
                actions = policy.act(observations, info)
                started = time.perf_counter()
                observations, rewards, _, _, info = envs.step(actions)
                env_seconds += time.perf_counter() - started
                total_return += rewards.sum()
                total_cost += info["cost"].sum()
                costs += info["selected_constraint_costs"]
                progress.update(n_envs)
            over_threshold += 0 if spec is None else spec.is_broken_by(costs).sum()

    played = n_episodes * n_envs
    days = f"{task.stress_split or grid.split} split" if grid.split else f"{len(grid.days):,} days"
    broken = f"{over_threshold / played:.1%} of the episodes" if spec else "there is no threshold"
    print_table(
        [
            ("task", f"{task.name} on {grid.case.name}, {days}"),
            ("policy", kind),
            ("episodes", f"{played:,} of {grid.max_episode_steps} steps"),
            ("return", f"{total_return / played:,.3f} an episode"),
            ("cost", f"{total_cost / played:,.4f} an episode"),
            ("over threshold", broken),
            ("speed", f"{n_steps / env_seconds:,.0f} env steps a second, policy not counted"),
        ]
    )
    if picture is not None:
        env = make_task_env(name, framework="gymnasium", render_mode="rgb_array", **keywords)
        evaluate(policy, env, 1, arguments.seed)  # which is the episode of the batch's first env
        plot_episode(env, picture)
    return 0
