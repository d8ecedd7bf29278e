"""Gymnasium's NumpyToTorch, TorchRL and SuperSuit take the envs as they are."""

import gymnasium as gym
import numpy as np
import pytest
from devices import BATTERY, Heater
from episodes import assert_same, play, random_actions
from grids import ONE_BY_ONE
from gymnasium.vector import AutoresetMode

from powerzoo import PowerEnv, list_tasks, make_task_env, make_task_vec
from powerzoo.tasks import MultiAgentTask, get_task_class
from powerzoo.wrappers import MARLWrapper

torch = pytest.importorskip("torch")
torchrl_envs = pytest.importorskip("torchrl.envs")
supersuit = pytest.importorskip("supersuit")

pytestmark = pytest.mark.filterwarnings("ignore:PettingZoo in TorchRL is tested")

TASK, TEAM = "battery_arbitrage", "marl_der_arbitrage"
TEAMS = [name for name in list_tasks() if issubclass(get_task_class(name), MultiAgentTask)]


def as_numpy(value):
    if isinstance(value, dict):
        return {key: as_numpy(item) for key, item in value.items()}
    return value.numpy()


@pytest.mark.parametrize("name", list_tasks())
def test_numpy_to_torch_takes_a_single_env(name):
    env = gym.make(f"PowerZoo/{name}-v0")
    actions = random_actions(env.action_space, 1)
    expected = play(env, actions, seed=0)[0]
    step = play(gym.wrappers.NumpyToTorch(env), torch.from_numpy(actions), seed=0)[0]
    assert_same((as_numpy(step[0]), *step[1:4]), expected[:4])
    for key, value in expected[4].items():  # a Python float becomes a float32
        np.testing.assert_allclose(step[4][key].numpy(), value, 1e-6, 1e-30)


@pytest.mark.parametrize("mode", list(AutoresetMode))
@pytest.mark.parametrize("name", [TASK, TEAM, ONE_BY_ONE], ids=[TASK, TEAM, "one by one"])
def test_numpy_to_torch_takes_a_batch(name, mode):
    plain, inner = (make_task_vec(name, 3, autoreset_mode=mode, max_steps=3) for _ in range(2))
    envs = gym.wrappers.vector.NumpyToTorch(inner)
    plain.reset(seed=0), envs.reset(seed=0)
    endings = 0
    for index, actions in enumerate(random_actions(plain.action_space, 6)):
        expected, step = plain.step(actions), envs.step(torch.from_numpy(actions))
        if "final_obs" in (info := expected[4]):
            blank = np.zeros_like(expected[0][0])
            info["final_obs"] = [blank if row is None else row for row in info["final_obs"]]
        assert_same(tuple(map(as_numpy, step)), expected)
        ended = expected[2] | expected[3]
        endings += ended.sum()
        mask = ended & (mode is AutoresetMode.DISABLED) | (np.arange(3) == 1) & (index == 0)
        if mask.any():
            first = envs.reset(options={"reset_mask": torch.from_numpy(mask)})[0]
            assert_same(first.numpy(), plain.reset(options={"reset_mask": mask})[0])
    assert endings >= 3


# Gymnasium cannot convert the final_obs of its own batches, whatever the env.
@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.DISABLED])
def test_numpy_to_torch_takes_gymnasiums_own_batch(mode):
    sync = gym.make_vec(f"PowerZoo/{TEAM}-v0", 2, "sync", {"autoreset_mode": mode})
    actions = random_actions(sync.action_space, 1)
    step = play(gym.wrappers.vector.NumpyToTorch(sync), torch.from_numpy(actions), seed=0)[0]
    assert_same(tuple(map(as_numpy, step)), play(make_task_vec(TEAM, 2), actions, seed=0)[0])


def test_a_sync_batch_leaves_the_autoreset_mode_of_other_batches_alone():
    sync = gym.make_vec(f"PowerZoo/{TASK}-v0", 2, "sync")
    native = make_task_vec(TASK, 2, autoreset_mode="SameStep")
    make_task_vec(ONE_BY_ONE, 2, autoreset_mode="Disabled")
    assert native.metadata["autoreset_mode"] is AutoresetMode.SAME_STEP
    assert sync.metadata["autoreset_mode"] is AutoresetMode.NEXT_STEP
    assert "autoreset_mode" not in make_task_env(TASK).metadata


@pytest.mark.parametrize("name", TEAMS)
def test_torchrl_plays_a_team(name):
    inner = make_task_env(name, framework="pettingzoo", max_steps=2)
    env = torchrl_envs.PettingZooWrapper(inner, return_state=True, seed=0)
    torchrl_envs.check_env_specs(env)
    after, totals = env.rollout(5)["next"], inner.get_episode_data()
    assert after["done"].ravel().tolist() == [False, True]
    for group, agents in env.group_map.items():
        returns = after[group, "reward"].sum(0).ravel().tolist()
        assert returns == pytest.approx([totals["returns"][a] for a in agents], 1e-4, 1e-4)
        assert_same(
            *(after[group, "info", k].numpy() for k in ("costs", "selected_constraint_costs"))
        )


def test_torchrl_plays_a_team_with_a_python_device():
    scenario = PowerEnv({"resources": [BATTERY, {"type": Heater, "bus_id": 18}]})
    env = torchrl_envs.PettingZooWrapper(MARLWrapper(scenario), seed=0)
    info = env.rollout(48)["next", "heater", "info"]
    cold = (19.5 - info["celsius"]).clamp(min=0).numpy()
    np.testing.assert_allclose(info["heater_0/cost_cold"].numpy(), cold, atol=1e-4)


@pytest.mark.parametrize("name", [TASK, TEAM, "dc_microgrid"])
@pytest.mark.parametrize("num_envs", [None, 2])
def test_torchrl_plays_an_env_of_arrays_and_a_batch(name, num_envs):
    env_id = f"PowerZoo/{name}-v0"
    if num_envs is None:
        inner = gym.make(env_id, max_steps=3)
    else:
        inner = gym.make_vec(env_id, num_envs, max_steps=3, autoreset_mode="SameStep")
    env = torchrl_envs.GymWrapper(inner)
    torchrl_envs.check_env_specs(env)
    done = env.rollout(6, break_when_any_done=False)["next", "done"]
    assert done.reshape(-1, 6).tolist() == [[False, False, True] * 2] * (num_envs or 1)


@pytest.mark.parametrize("base_class", ["gymnasium", "stable_baselines3"])
@pytest.mark.parametrize("name", TEAMS)
def test_supersuit_gives_each_copy_its_own_days(name, base_class):
    env = make_task_env(name, framework="pettingzoo", max_steps=1)
    n_agents = len(env.possible_agents)
    if len({str(space) for space in env.action_spaces.values()}) > 1:
        env = supersuit.pad_action_space_v0(env)  # SuperSuit wants one space for all agents
    envs = supersuit.pettingzoo_env_to_vec_env_v1(env)
    envs = supersuit.concat_vec_envs_v1(envs, 2, base_class=base_class)
    assert (envs.num_envs, envs.render_mode) == (2 * n_agents, None)
    envs.reset()
    actions = np.zeros((envs.num_envs, *envs.action_space.shape), np.float32)
    infos = [envs.step(actions)[-1] for _ in range(8)]
    one, other = ([info[slot]["start_day_id"] for info in infos] for slot in (0, n_agents))
    assert one != other
