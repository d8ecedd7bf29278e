"""Frames, text and the window."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal

from gym_simplegrid import SimpleGridEnv, SimpleGridVectorEnv

COLOURS = {
    (255, 255, 255): ".",
    (0, 0, 0): "#",
    (255, 0, 0): "S",
    (0, 200, 0): "G",
    (255, 205, 0): "A",
}
DOWN, RIGHT = 1, 3


@pytest.fixture(autouse=True)
def offscreen():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def started(render_mode, **kwargs):
    env = SimpleGridEnv(["010", "000"], render_mode, start_loc=0, goal_loc=2, **kwargs)
    env.reset()
    return env


def read(frame, inset=16):
    """The colour at one pixel of each tile."""
    pixels = frame[inset::32, inset::32].tolist()
    return ["".join(COLOURS[tuple(pixel)] for pixel in row) for row in pixels]


def shown():
    return np.asarray(pyplot.gcf().axes[0].images[0].get_array())


def test_a_frame_shows_the_maze():
    env = started("rgb_array")
    first = env.render()
    env.step(DOWN)
    assert (first.shape, first.dtype) == ((64, 96, 3), np.uint8)
    assert (read(first), read(first, inset=2)) == (["A#G", "..."], ["S#G", "..."])
    assert read(env.render()) == ["S#G", "A.."]
    assert (first[32] == 170).all()
    assert (first[:, 64] == 170).all()


def test_the_agent_is_a_disc():
    env = started("rgb_array")
    env.step(DOWN)
    yellow_px = (1 - env.render()[33:64, 1:32, 2] / 255).sum()
    assert yellow_px == pytest.approx(np.pi * (0.31 * 32) ** 2, rel=0.01)


def test_frames_follow_a_new_goal_and_a_new_map():
    env = started("rgb_array")
    env.render().fill(0)
    env.reset(options={"start_loc": 4, "goal_loc": 3})
    assert read(env.render()) == [".#.", "GA."]
    env.obstacles = ["000", "001"]
    assert read(env.render()) == ["...", "GA#"]


def test_tiles_shrink_on_a_large_map():
    env = SimpleGridEnv(np.zeros((600, 600)), "human")
    env.reset(options={"start_loc": 0})
    assert shown().shape == (600, 600, 3)
    assert COLOURS[tuple(shown()[0, 0].tolist())] == "A"


def test_too_many_frames_are_refused():
    envs = SimpleGridVectorEnv(20_000, "8x8", "rgb_array")
    envs.reset()
    with pytest.raises(ValueError, match="over the limit"):
        envs.render()


def test_ansi_is_one_line():
    env = started("ansi")
    assert env.render() == "0,0,0,0.0,False,None\n"
    env.step(RIGHT)
    assert env.render() == "1,0,0,-1.0,False,3\n"


def test_reset_and_step_redraw_one_window():
    env = started("human")
    assert read(shown()) == ["A#G", "..."]
    env.step(DOWN)
    assert read(shown()) == ["S#G", "A.."]
    assert env.render() is None
    for twin in (copy.deepcopy(env), pickle.loads(pickle.dumps(env))):
        twin.close()
    assert len(pyplot.get_fignums()) == 1
    env.close()
    env.close()
    assert not pyplot.get_fignums()


def test_a_window_on_screen_keeps_to_the_frame_rate(monkeypatch):
    waits_s = []
    monkeypatch.setattr(FigureCanvasBase, "required_interactive_framework", "headless")
    monkeypatch.setattr(FigureCanvasBase, "start_event_loop", lambda _, s: waits_s.append(s))
    monkeypatch.setattr(Figure, "show", lambda _: None)
    monkeypatch.setattr("gym_simplegrid.rendering.time.monotonic", lambda: 0.0)
    env = started("human", render_fps=10)
    env.step(DOWN)
    env.metadata["render_fps"] = 2
    env.step(DOWN)
    pyplot.close("all")  # as the user does with the mouse
    env.step(DOWN)
    assert waits_s == [0.1, 0.5]
    assert SimpleGridEnv.metadata["render_fps"] == 5


def test_gymnasium_collects_frames():
    env = gym.make("SimpleGrid-4x4-v0", render_mode="rgb_array_list")
    env.reset(seed=0)
    env.step(DOWN)
    frames = env.render()
    assert len(frames) == 2
    assert_array_equal(frames[1], env.unwrapped.render())
