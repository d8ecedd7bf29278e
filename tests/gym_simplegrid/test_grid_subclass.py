"""Replacing the env's methods, in a subclass or on an instance."""

import copy

import pytest

from gym_simplegrid.envs import SimpleGridEnv

UP, DOWN, LEFT, RIGHT = range(4)
ROWS = ["010", "000"]


def started(kind, rows=ROWS, goal=(0, 2), **kwargs):
    env = kind(rows, start_loc=0, goal_loc=goal, **kwargs)
    env.reset(seed=0)
    return env


class Recording(SimpleGridEnv):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.attempts = []

    def get_reward(self, x, y):
        self.attempts.append((x, y))
        return super().get_reward(x, y) - 0.25


def test_get_reward_is_given_the_attempted_cell():
    env = started(Recording)
    steps = [env.step(action)[:2] for action in (UP, RIGHT, DOWN)]
    assert steps == [(0, -1.25), (0, -1.25), (3, -0.25)]
    assert env.attempts == [(-1, 0), (0, 1), (1, 0)]


def test_the_table_uses_the_reward_and_leaves_the_env_alone():
    env = started(Recording)
    assert env.P[5][UP] == [(1.0, 2, 0.75, True)]
    assert env.P.solve(0.5).values[4] == pytest.approx(-0.25 + 0.5 * 0.75)
    assert (env.attempts, env.s, env.done) == ([], 0, False)


def test_a_copy_keeps_the_override():
    env = started(Recording)
    twin = copy.deepcopy(env)
    assert twin.step(DOWN)[1] == -0.25
    assert (twin.attempts, env.attempts) == ([(1, 0)], [])


def test_step_can_be_extended():
    class Fragile(SimpleGridEnv):
        def step(self, action):
            obs, reward, terminated, _, info = super().step(action)
            return obs, reward, terminated, reward < 0, info

    env = started(Fragile)
    assert [env.step(action)[3] for action in (DOWN, DOWN)] == [False, True]


def test_step_can_be_rewritten_from_the_public_attributes():
    class Leaping(SimpleGridEnv):
        def step(self, action):
            (x, y), (dx, dy) = self.agent_xy, self.MOVES[action]
            target = x + 2 * dx, y + 2 * dy
            self.reward = self.get_reward(*target)
            if self.is_in_bounds(*target) and self.is_free(*target):
                self.agent_xy = target
            self.done = self.on_goal()
            return self.get_obs(), self.reward, self.done, False, self.get_info()

    env = started(Leaping)
    assert [env.step(action)[:3] for action in (DOWN, RIGHT)] == [(0, -1, False), (2, 1, True)]


def test_a_method_replaced_on_an_instance_counts_at_once():
    env = started(SimpleGridEnv)
    assert env.P[0][DOWN][0][2] == 0
    env.get_reward = lambda x, y: 7
    assert env.step(DOWN)[1] == env.P[0][DOWN][0][2] == 7
    del env.get_reward
    env.reset()
    assert env.step(DOWN)[1] == env.P[0][DOWN][0][2] == 0


def test_a_method_replaced_on_the_class_counts_from_the_next_reset(monkeypatch):
    env = started(SimpleGridEnv)
    monkeypatch.setattr(SimpleGridEnv, "get_reward", lambda self, x, y: 7)
    env.reset()
    assert env.step(DOWN)[1] == 7


def test_observation_and_info_can_be_replaced():
    class Verbose(SimpleGridEnv):
        def get_obs(self):
            return self.agent_xy

        def get_info(self):
            return {"goal": self.goal_xy}

    env = started(Verbose)
    assert env.reset() == ((0, 0), {"goal": (0, 2)})
    assert env.step(DOWN) == ((1, 0), 0, False, False, {"goal": (0, 2)})


def test_on_goal_decides_termination_in_steps_and_table():
    class Lava(SimpleGridEnv):
        def on_goal(self):
            return super().on_goal() or self.agent_xy == (1, 0)

    env = started(Lava)
    assert env.P[0][DOWN] == env.P[3][RIGHT] == [(1.0, 3, 0.0, True)]
    assert env.P.solve().values[0] == 0
    assert env.step(DOWN)[:3] == (3, 0.0, True)


def test_moves_can_be_added():
    class Diagonal(SimpleGridEnv):
        MOVES = {**SimpleGridEnv.MOVES, 4: (1, 1)}  # noqa: RUF012

    env = started(Diagonal, ["01", "10"], goal=3)
    assert env.action_space.n == 5
    assert env.P.solve().policy[0] == 4
    with pytest.raises(NotImplementedError, match=r"P\.solve"):
        env.shortest_path()
    assert env.step(4)[:3] == (3, 1.0, True)


def test_open_walls_never_lead_off_the_map():
    class Ghost(SimpleGridEnv):
        def is_free(self, row, col):
            return True

        is_in_bounds = is_free

    env = started(Ghost)
    assert [env.step(action)[0] for action in (UP, LEFT, RIGHT, RIGHT)] == [0, 0, 1, 2]


@pytest.mark.parametrize("hook", ["is_free", "is_in_bounds"])
def test_cells_that_a_hook_closes_are_never_drawn(hook):
    env = SimpleGridEnv(["000", "000"])
    setattr(env, hook, lambda row, col: row == 0)
    assert {env.reset(seed=seed)[0] for seed in range(40)} == {0, 1, 2}


def test_the_sampler_can_be_replaced():
    env = SimpleGridEnv("4x4")
    env.sample_valid_state_xy = lambda: (0, int(env.np_random.integers(2)))
    assert {env.reset(seed=seed)[0] for seed in range(20)} == {0, 1}
    env.sample_valid_state_xy = lambda: (0, 0)
    with pytest.raises(ValueError, match="no free, distinct and connected"):
        env.reset()


def test_a_reward_that_is_no_number_is_named():
    env = started(SimpleGridEnv)
    env.get_reward = lambda x, y: None
    with pytest.raises(TypeError, match="get_reward must return a number, got None"):
        env.step(DOWN)
    assert (env.s, env.step_count) == (0, 0)


@pytest.mark.parametrize("name", ["slip_probability", "max_steps"])
def test_a_class_attribute_that_steps_would_not_see_is_refused(name):
    with pytest.raises(TypeError, match=f"set self.{name}"):
        type("Icy", (SimpleGridEnv,), {name: 1})
