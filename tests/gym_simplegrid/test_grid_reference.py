"""Steps, the transition table and paths against a plain model, on random maps."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gym_simplegrid import SimpleGridEnv, SimpleGridVectorEnv

OFFSETS = [(-1, 0), (1, 0), (0, -1), (0, 1)]
SIDEWAYS = [(2, 3), (2, 3), (0, 1), (0, 1)]

pytestmark = pytest.mark.filterwarnings("ignore:the goal .* is unreachable")

slips = st.sampled_from([0.0, 0.3, 1.0])


class Hooked(SimpleGridEnv):
    """The default rules, by the path that a subclass takes."""

    def get_reward(self, x, y):
        return super().get_reward(x, y)


class Maze:
    def __init__(self, rows, start, goal):
        self.rows, self.start, self.goal = rows, start, goal
        self.cells = [(x, y) for x in range(len(rows)) for y in range(len(rows[0]))]
        self.free = {(x, y) for x, y in self.cells if rows[x][y] == "0"}

    def __repr__(self):
        return f"Maze({self.rows}, {self.start}, {self.goal})"

    def build(self, kind, *args, **kwargs):
        env = kind(*args, self.rows, start_loc=self.start, goal_loc=self.goal, **kwargs)
        env.reset(seed=0)
        return env

    def move(self, cell, direction):
        """(next cell, reward, terminated)"""
        if cell == self.goal or cell not in self.free:
            return cell, 0.0, True
        target = (cell[0] + OFFSETS[direction][0], cell[1] + OFFSETS[direction][1])
        if target not in self.free:
            return cell, -1.0, False
        return target, float(target == self.goal), target == self.goal

    def walk(self, actions, slip):
        rng, cell = np.random.default_rng(0), self.start
        for action in actions:
            if slip and cell != self.goal and (draw := rng.random()) < slip:
                action = SIDEWAYS[action][int(draw >= slip / 2)]
            cell, reward, terminated = self.move(cell, action)
            yield self.cells.index(cell), reward, terminated, cell

    def entries(self, cell, action, slip):
        if cell == self.goal or cell not in self.free:
            return [(1.0, self.cells.index(cell), 0.0, True)]
        ways = zip((1 - slip, slip / 2, slip / 2), (action, *SIDEWAYS[action]), strict=True)
        moves = [(chance, *self.move(cell, way)) for chance, way in ways if chance]
        return [(chance, self.cells.index(to), *rest) for chance, to, *rest in moves]

    def dense(self, slip):
        """Probabilities (state, action, next state) and expected rewards (state, action)."""
        n = len(self.cells)
        chances, rewards = np.zeros((n, 4, n)), np.zeros((n, 4))
        for state, action in np.ndindex(n, 4):
            for chance, to, reward, _ in self.entries(self.cells[state], action, slip):
                chances[state, action, to] += chance
                rewards[state, action] += chance * reward
        return chances, rewards

    def distances(self):
        found, frontier, steps = {}, {self.goal}, 0
        while frontier:
            found.update(dict.fromkeys(frontier, steps))
            near = {(x + dx, y + dy) for x, y in frontier for dx, dy in OFFSETS}
            frontier, steps = (near & self.free) - found.keys(), steps + 1
        return [found.get(cell, -1) for cell in self.cells]


@st.composite
def mazes(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    walls = rng.random(rng.integers(1, 8, size=2)) < rng.choice([0.1, 0.3, 0.5])
    start, goal = (tuple(rng.integers(walls.shape).tolist()) for _ in range(2))
    walls[start] = walls[goal] = False
    return Maze(["".join(map(str, row)) for row in walls.astype(int)], start, goal)


@pytest.mark.parametrize("kind", [SimpleGridEnv, Hooked])
@given(mazes(), slips)
def test_trajectories(kind, maze, slip):
    actions = np.random.default_rng(1).integers(4, size=100)
    env = maze.build(kind, slip_probability=slip)
    steps = [(*step[:3], step[4]["agent_xy"]) for step in map(env.step, actions)]
    assert steps == list(maze.walk(actions, slip))


@given(mazes(), slips)
def test_batch_trajectories(maze, slip):
    actions = np.random.default_rng(1).integers(4, size=(100, 1))
    envs = maze.build(SimpleGridVectorEnv, 1, slip_probability=slip, autoreset_mode="Disabled")
    steps = [
        (*(field.item() for field in step[:3]), tuple(step[4]["agent_xy"][0]))
        for step in map(envs.step, actions)
    ]
    assert steps == list(maze.walk(actions[:, 0], slip))


@pytest.mark.parametrize("kind", [SimpleGridEnv, Hooked])
@given(mazes(), slips)
def test_transition_table(kind, maze, slip):
    assert dict(maze.build(kind, slip_probability=slip).P) == {
        state: {action: maze.entries(cell, action, slip) for action in range(4)}
        for state, cell in enumerate(maze.cells)
    }


@pytest.mark.parametrize("kind", [SimpleGridEnv, Hooked])
@given(mazes(), slips)
def test_optimal_values(kind, maze, slip):
    chances, rewards = maze.dense(slip)
    q_values = np.zeros_like(rewards)
    for _ in range(130):
        q_values = rewards + 0.8 * chances @ q_values.max(axis=1)
    table = maze.build(kind, slip_probability=slip).P
    solution = table.solve(0.8)
    np.testing.assert_allclose(solution.q_values, q_values, rtol=0, atol=1e-9)
    for values in (solution.values, table.evaluate(solution.policy, 0.8)):
        np.testing.assert_allclose(values, q_values.max(axis=1), rtol=0, atol=1e-9)


@given(mazes(), slips)
def test_values_of_a_random_policy(maze, slip):
    chances, rewards = maze.dense(slip)
    policy = np.random.default_rng(0).dirichlet(np.ones(4), len(rewards))
    system = np.eye(len(rewards)) - 0.95 * np.einsum("sa,sat->st", policy, chances)
    expected = np.linalg.solve(system, (policy * rewards).sum(axis=1))
    values = maze.build(SimpleGridEnv, slip_probability=slip).P.evaluate(policy, 0.95)
    np.testing.assert_allclose(values, expected, rtol=0, atol=1e-9)


@given(mazes())
def test_distances_and_shortest_paths(maze):
    env, distances = maze.build(SimpleGridEnv), maze.distances()
    assert env.distances().tolist() == distances
    if (distance := distances[env.s]) < 0:
        with pytest.raises(ValueError, match="no path leads"):
            env.shortest_path()
    else:
        assert len([env.step(action) for action in env.shortest_path()]) == distance
        assert env.on_goal()
