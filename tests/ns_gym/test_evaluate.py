import csv
import multiprocessing
from pathlib import Path
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest

from ns_gym import update_functions as updates
from ns_gym.base import Agent, StableBaselineWrapper
from ns_gym.benchmark_algorithms import MCTS, RATS
from ns_gym.evaluate import EnsembleMetric, PAMCTS_Bound, read_experiment_results, run_experiment
from ns_gym.evaluate.results import COLUMNS
from ns_gym.schedulers import ContinuousScheduler
from ns_gym.utils import parse_config
from ns_gym.wrappers import NSBridgeWrapper, NSClassicControlWrapper, NSFrozenLakeWrapper

STEPS = "State-Action-Reward-NextState"
ALWAYS = ContinuousScheduler()
STILL = updates.DistributionNoUpdate(ALWAYS)


class Always(Agent):
    def __init__(self, action):
        self.action = action

    def act(self, obs):
        return self.action


def bridge(config=None, function=STILL, **options):
    return NSBridgeWrapper(gym.make("ns_gym/Bridge-v0"), function, **options)


@pytest.fixture
def config(tmp_path):
    folders = {"results_dir": tmp_path / "results", "logs_dir": str(tmp_path / "logs")}
    return folders | {"experiment_name": "trial.1", "num_exp": 3, "device": "cpu"}


def results(config):
    return read_experiment_results(config["results_dir"] / "trial.1.csv")


def test_the_bound_compares_wrapped_envs_by_next_state(capsys):
    def lake(slip):
        return NSFrozenLakeWrapper(gym.make("FrozenLake-v1"), STILL, initial_prob_dist=slip)

    bound = PAMCTS_Bound()
    assert bound(lake([1, 0, 0]), lake([0.7, 0.2, 0.1])) == pytest.approx(0.3)
    assert "0.3" in capsys.readouterr().out
    assert bound(lake([1 / 3] * 3), gym.make("FrozenLake-v1")) == pytest.approx(0)
    assert bound(bridge(), bridge(initial_prob_dist=[0.5, 0.5, 0])) == 0.5
    with pytest.raises(ValueError, match="class"):
        bound(bridge(), lake([1, 0, 0]))
    with pytest.raises(ValueError, match="observation_space"):
        bound(gym.make("FrozenLake8x8-v1"), lake([1, 0, 0]))
    with pytest.raises(NotImplementedError, match="Discrete"):
        bound(gym.make("CartPole-v1"), gym.make("CartPole-v1"))


def test_the_ensemble_is_the_mean_of_its_agents_mean_returns():
    agents = {
        "right": Always(2),
        "left": Always(np.array([0])),
        "rats": RATS(bridge().action_space, L_p=0),
    }
    mean, returns = EnsembleMetric(agents).evaluate(bridge(), M=2, verbose=False)
    assert returns == {"right": 1, "left": -1, "rats": 1}
    assert mean == pytest.approx(1 / 3)


def test_agents_meet_the_same_persistent_drift():
    growth = {"gravity": updates.IncrementUpdate(ALWAYS, 5)}
    env = NSClassicControlWrapper(gym.make("CartPole-v1"), growth, persistent_params=True)
    returns = EnsembleMetric({"first": Always(0), "second": Always(0)})(env, M=5)[1]
    by_hand = []
    for seed in range(5):
        env.reset(seed=seed)
        by_hand.append(next(t for t in range(1, 500) if env.step(0)[2]))
    assert returns == dict.fromkeys(["first", "second"], np.mean(by_hand))


def test_the_ensembles_switches():
    class Model:
        def predict(self, observation, deterministic):
            return np.array(0), None

    metric = EnsembleMetric({"learned": StableBaselineWrapper(Model())})
    assert metric(bridge(), M=1, include_MCTS=True)[1] == {"learned": -1, "MCTS": 1}
    with pytest.raises(ValueError, match="no agents"):
        metric(bridge(), include_RL=False)
    with pytest.raises(ValueError, match="AlphaZero"):
        metric(bridge(), include_AlphaZero=True)


def test_a_planner_is_given_the_planning_env_inside_all_outer_wrappers():
    class Spy(Agent):
        full_observation = True

        def act(self, obs, env):
            seen.append((obs["relative_time"], env.unwrapped.P[0], env.step(2)[1]))
            return 2

    seen, drift = [], updates.DistributionDecrementUpdate(ALWAYS, 1e-9)
    env = gym.wrappers.TransformReward(bridge(function=drift), lambda reward: 5 * reward)
    assert EnsembleMetric({"spy": Spy()})(env, M=1)[0] == 5
    assert seen == [(0, 1, 0), (1, 1, 0), (2, 1, 5)]


def test_an_experiment_records_each_step(config, capsys):
    assert run_experiment(config | {"seed": 7}, bridge, Always(2)) is None
    frame = results(config)
    assert list(frame) == ["total_reward", STEPS, "num_steps", "seed", "sample_id", "time"]
    assert frame[STEPS][0] == [[20, 2, 0, 21], [21, 2, 0, 22], [22, 2, 1, 23]]
    numbers = frame[["total_reward", "num_steps", "seed", "sample_id"]].to_numpy().tolist()
    assert numbers == [[1, 3, 7, 0], [1, 3, 8, 1], [1, 3, 9, 2]]
    assert "mean return 1 ± 0 " in capsys.readouterr().out
    assert "seed 9" in (config["results_dir"].parent / "logs" / "trial.1.log").read_text("utf-8")
    assert [path.name for path in config["results_dir"].iterdir()] == ["trial.1.csv"]


def test_continuous_episodes_are_cut_at_max_steps(config, capsys):
    def pendulum(config):
        return NSClassicControlWrapper(gym.make("Pendulum-v1"), {"g": updates.RandomWalk(ALWAYS)})

    run_experiment(config | {"max_steps": 4}, pendulum, Always(np.array([0.5])))
    frame = results(config)
    assert frame.num_steps.tolist() == [4] * 3
    assert frame[STEPS][0][0][:2] == [pendulum(None).reset(seed=0)[0]["state"].tolist(), [0.5]]
    assert f"± {frame.total_reward.sem():.3g} " in capsys.readouterr().out


def test_results_do_not_depend_on_the_number_of_workers(config):
    def make_env(config):
        drift = updates.RandomCategorical(ContinuousScheduler())
        return NSBridgeWrapper(gym.make("ns_gym/Bridge-v0"), drift, True, True)

    def episodes(workers):
        agent = MCTS(None, None, d=10, m=20, c=1, gamma=0.9)
        run_experiment(config | {"num_exp": 20, "num_workers": workers}, make_env, agent)
        return results(config)[STEPS].tolist()

    alone = episodes(1)
    assert alone == episodes(2)
    assert len(set(map(str, alone))) > 10


def test_an_agents_own_generators_do_not_repeat_in_workers(config):
    class Guessing:
        def __init__(self, seed):
            self.rng = np.random.default_rng(seed)
            self.space = gym.spaces.Box(-1, 1, seed=0)

        def act(self, obs):
            return self.space.sample() * self.rng.random()

    def first_actions(seed, workers, first=0):
        changes = {"seed": first, "num_exp": 6 - first, "max_steps": 1, "num_workers": workers}
        run_experiment(config | changes, lambda _: gym.make("Pendulum-v1"), Guessing(seed))
        return [steps[0][1][0] for steps in results(config)[STEPS]]

    alone = first_actions(0, 1)
    assert alone == first_actions(0, 2)
    assert alone[3:] == first_actions(0, 1, first=3)
    assert len({*alone, *first_actions(1, 1)}) == 12


def test_generators_deep_inside_an_agent_follow_the_episodes_seed(config):
    def first_actions(first):
        parts = [SimpleNamespace(rng=np.random.default_rng(0))]
        agent = SimpleNamespace(parts=parts, act=lambda obs: parts[0].rng.random(1))
        changes = {"seed": first, "num_exp": 4 - first, "max_steps": 1}
        run_experiment(config | changes, lambda _: gym.make("Pendulum-v1"), agent)
        return [steps[0][1] for steps in results(config)[STEPS]]

    assert first_actions(0)[2:] == first_actions(2)


def test_no_worker_outlives_an_interrupt_while_writing(config, monkeypatch):
    def writerow(row):
        if "seed" not in row:
            raise KeyboardInterrupt

    monkeypatch.setattr(csv, "writer", lambda file: SimpleNamespace(writerow=writerow))
    agent, before = SimpleNamespace(act=lambda obs: 0), set(multiprocessing.active_children())
    with pytest.raises(KeyboardInterrupt) as caught:  # which keeps the call's frames alive
        run_experiment(config | {"num_workers": 2}, lambda _: gym.make("CartPole-v1"), agent)
    assert set(multiprocessing.active_children()) <= before, caught


@pytest.mark.parametrize("workers", [1, 2])
def test_an_error_is_raised_and_logged_and_spares_earlier_results(config, workers):
    class Tiring(Agent):
        def act(self, obs):
            raise ArithmeticError("too tired")

    run_experiment(config, bridge, Always(2))
    with pytest.raises(ArithmeticError, match="too tired"):
        run_experiment(
            config | {"num_workers": workers}, lambda _: gym.make("CartPole-v1"), Tiring()
        )
    assert "too tired" in (config["results_dir"].parent / "logs" / "trial.1.log").read_text("utf-8")
    assert len(results(config)) == 3


@pytest.mark.parametrize(
    ("changes", "agent", "error", "cause"),
    [
        ({"results_dir": None}, Always(2), ValueError, "results_dir"),
        ({"logs_dir": 2024}, Always(2), TypeError, "logs_dir must be a path"),
        ({"experiment_name": "../up"}, Always(2), ValueError, "experiment_name"),
        ({"num_exp": 0}, Always(2), ValueError, "num_exp"),
        ({"num_workers": 10**6}, Always(2), ValueError, "num_workers"),
        ({"seed": "one"}, Always(2), TypeError, "seed"),
        ({}, print, TypeError, "act method"),
    ],
)
def test_a_bad_experiment_writes_nothing(config, tmp_path, changes, agent, error, cause):
    with pytest.raises(error, match=cause):
        run_experiment(config | changes, bridge, agent)
    assert not list(tmp_path.iterdir())


def test_reading_results_runs_no_code(tmp_path):
    path, marker = tmp_path / "results.csv", tmp_path / "ran"
    with path.open("w", newline="") as file:
        header = ["total_reward", STEPS, "num_steps", "seed", "sample_id", "time"]
        csv.writer(file).writerows([header, [0, f"open({str(marker)!r}, 'w')", 0, 0, 0, 0]])
    with pytest.raises(ValueError, match="line 2"):
        read_experiment_results(path)
    assert not marker.exists()
    path.write_text("a,b\n1,2\n")
    with pytest.raises(ValueError, match="lacks the columns"):
        read_experiment_results(path)


def test_files_of_the_first_format_keep_their_meaning():
    folder = Path(__file__).with_name("format_1")
    config = parse_config(folder / "config.yaml", [])
    assert config == {
        "results_dir": "results",
        "logs_dir": "logs",
        "experiment_name": "1.10",
        "num_exp": 2,
        "num_workers": 1,
        "seed": 10,
        "max_steps": 2,
        "rate": 0.001,
        "change_notification": True,
        "scalar_reward": False,
    }
    frame = read_experiment_results(folder / "1.10.csv")
    assert frame.drop(columns="time").to_numpy().tolist() == [
        [0, [[20, 2, 0, 21], [21, 2, 0, 22]], 2, 10 + episode, episode] for episode in (0, 1)
    ]
    assert [dtype.kind for dtype in frame.dtypes] == list("fOiiif")


def test_added_numbers_and_flags_survive_a_spreadsheet(tmp_path):
    cells = [("1,00E-05", "TRUE"), ("0,00001", "FALSE"), ("0,99", "true")]
    rows = [[*COLUMNS, "rate", "kept"]]
    rows += [["0", "[]", "0", "0", "0", "0", *added] for added in cells]
    (tmp_path / "saved.csv").write_text("\n".join(map(";".join, rows)))
    frame = read_experiment_results(tmp_path / "saved.csv")
    assert frame["rate"].tolist() == [1e-5, 1e-5, 0.99]
    assert frame["kept"].tolist() == [True, False, True]


@pytest.mark.parametrize("separator", ",;\t")
def test_added_columns_read_back_whole(tmp_path, separator):
    added = {
        "version": ["1.10", "1.2"],
        "id": ["007", "8"],
        "region": ["NA", "null"],
        "odd": ["nan", "inf"],
        "code": ["1e5", "1_0"],
        "answer": ["yes", "false"],
        "long": [str(2**53 + 1), "0.5"],
        'a, "b"; c|||||||||||||||||': [" indented", "two\r\nlines"],
        "count": [3, -4],
        "rate": [0.1, 1e-05],
        "kept": [True, False],
        "": ["no heading", "x"],
    }
    ours = {name: [1, 2] for name in ("total_reward", "num_steps", "sample_id", "time")}
    columns = ours | {STEPS: ["[]", "[]"], "seed": [2**53 + 1, 2**64]} | added
    with (tmp_path / "results.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(
            [columns, *zip(*columns.values(), strict=True)]
        )
    frame = read_experiment_results(tmp_path / "results.csv")
    assert [frame[name].tolist() for name in frame][5:] == list(columns.values())[5:]
    assert list(frame)[:-1] == list(columns)[:-1]


def test_results_can_be_read_after_a_spreadsheet_saved_them(tmp_path):
    path = tmp_path / "results.csv"
    header = (
        f"\ufeffTrial 1;;;;;;\r\n\r\nTotal_Reward;{STEPS};num_steps;seed;sample_id;time;note\r\n"
    )
    path.write_bytes(f"{header};;;;;;\r\n-1,5;[[0,1,-1.5,2]];1;7;0;2,5E-05;3\r\n".encode())
    assert read_experiment_results(path).to_numpy().tolist() == [
        [-1.5, [[0, 1, -1.5, 2]], 1, 7, 0, 2.5e-5, 3]
    ]
    for row, cause in {
        "1;[];0;seven;0;1;": "line 4: seed is 'seven'",
        f"1;{'[1,' * 20_000:.32767};0;7;0;1;": "line 4: .* cut short by a spreadsheet",
    }.items():
        path.write_bytes(f"{header}{row}".encode())
        with pytest.raises(ValueError, match=cause):
            read_experiment_results(path)
