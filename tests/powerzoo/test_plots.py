"""Every view of a task draws its episode, and the picture shows what happened."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from episodes import assert_same, play, random_actions

from powerzoo import evaluate, list_tasks, make_task_env, make_task_vec
from powerzoo.benchmarks import plot_episode
from powerzoo.cli import main

TEAM = "marl_der_arbitrage"


def drawn(name, framework="gymnasium", **kwargs):
    return make_task_env(name, framework=framework, render_mode="rgb_array", **kwargs)


def curves(env, title, **kwargs):
    (axes,) = [a for a in plot_episode(env, **kwargs).axes if a.get_title("left").startswith(title)]
    return [np.asarray(line.get_ydata()) for line in axes.lines]


@pytest.mark.parametrize("name", list_tasks())
@pytest.mark.long
def test_a_task_renders_and_steps_as_it_does_without(name):
    env = gym.make(f"PowerZoo/{name}-v0", render_mode="rgb_array")
    actions = random_actions(env.action_space, 3)
    steps = play(env, actions, seed=0)
    assert_same(steps, play(gym.make(f"PowerZoo/{name}-v0"), actions, seed=0))
    frame = env.render()
    assert (frame.dtype, frame.shape[1:], len(frame) % 2) == (np.uint8, (1000, 3), 0)
    assert curves(env, "Return")[0] == pytest.approx(np.cumsum([0, *(s[1] for s in steps)]))


def test_the_curves_are_those_of_the_episode():
    env = drawn("battery_arbitrage")
    play(env, [[-1.0]] * 20, seed=5)  # an earlier, longer episode leaves no trace
    env.reset(seed=0)
    charges, infos = [0.5], []
    for action in random_actions(env.action_space, 10):
        infos.append(env.step(action)[4])
        charges.append(env.resources["battery_0"].soc)
    lowest, highest, *band = curves(env, "Voltage")
    assert lowest[1:].tolist() == [info["v_min_pu"] for info in infos]
    assert highest[1:].tolist() == [info["v_max_pu"] for info in infos]
    assert [limit[0] for limit in band] == [0.95, 1.05]
    assert curves(env, "Price")[0][1:].tolist() == [info["price"] for info in infos]
    assert curves(env, "State of charge")[0].tolist() == charges
    cost, threshold = curves(env, "Safety cost")
    assert (cost[-1], threshold[0]) == (pytest.approx(sum(i["cost"] for i in infos)), 0.05)


def test_a_transmission_grid_shows_its_worst_line():
    env = drawn("marl_opf")
    evaluate("greedy", env, 1)
    assert curves(env, "Highest line")[0][-1] == np.abs(env.grid.state()["line_loading"]).max()


def test_every_view_and_copy_gives_the_same_picture():
    stacked, others = drawn(TEAM, max_steps=4), []
    evaluate("rule", stacked, 1, seed_start=1)
    expected = stacked.render()
    for framework in ("auto", "pettingzoo"):
        evaluate("rule", env := drawn(TEAM, framework, max_steps=4), 1, seed_start=1)
        assert env.render_mode in env.metadata["render_modes"]
        others.append(env)
    for env in (*others, copy.deepcopy(stacked), pickle.loads(pickle.dumps(stacked))):
        assert_same(env.render(), expected)
    envs = gym.make_vec(f"PowerZoo/{TEAM}-v0", 2, render_mode="rgb_array", max_steps=4)
    evaluate("rule", envs, 2)
    first, second = envs.render()
    assert_same(second, expected)
    assert (first != second).any()


@pytest.mark.parametrize("mode", ["rgb_array_list", "human"])
def test_every_id_takes_gymnasiums_other_render_modes(mode):
    for env_id in [env_id for env_id in gym.registry if env_id.startswith("PowerZoo/")]:
        assert gym.make(env_id, render_mode=mode).render_mode == mode


@pytest.mark.parametrize("name", ["battery_arbitrage", TEAM])
def test_frames_are_collected_or_shown_in_a_window(name, monkeypatch):
    import pygame

    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")
    plain, listed, shown = (
        gym.make(gym.make(f"PowerZoo/{name}-v0", render_mode=mode).spec)
        for mode in ("rgb_array", "rgb_array_list", "human")
    )
    for env in (plain, listed, shown):
        play(env, random_actions(env.action_space, 1), seed=0)
    expected, (_, last) = plain.render(), listed.render()
    assert_same(last, expected)
    assert (listed.render(), shown.render()) == ([], None)
    assert_same(pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1), expected)
    shown.close()


def test_a_name_is_drawn_as_it_is_written():
    names = ["$\\nosuch$", "_hidden"]
    resources = [{"type": "battery", "bus_id": 6, "name": name} for name in names]
    env = drawn({"name": "$\\broken{$", "resources": resources})
    env.reset(seed=0)
    assert env.render().std() > 0
    legend = plot_episode(env).axes[2].get_legend()
    assert [text.get_text().strip() for text in legend.get_texts()] == names


def test_what_cannot_be_drawn_says_why(tmp_path):
    with pytest.raises(ValueError, match="Known: rgb_array, rgb_array_list, human"):
        make_task_env(TEAM, render_mode="ansi")
    with pytest.raises(ValueError, match="needs framework='gymnasium'"):
        make_task_env(TEAM, render_mode="human")
    with pytest.raises(gym.error.ResetNeeded):
        drawn(TEAM).render()
    assert make_task_env(TEAM).render() is make_task_vec(TEAM, 1).render() is None
    with pytest.raises(ValueError, match="render_mode='rgb_array'"):
        plot_episode(make_task_env(TEAM))
    with pytest.raises(ValueError, match="picture format"):
        plot_episode(drawn(TEAM), tmp_path / "episode.txt")


def test_run_plots_an_episode(tmp_path, capsys):
    command = ["run", "battery_arbitrage", "--policy", "oracle", "--envs", "1", "--plot"]
    assert main([*command, str(tmp_path / "day.png")]) == 0
    assert (tmp_path / "day.png").read_bytes().startswith(b"\x89PNG")
    capsys.readouterr()
    assert main([*command, str(tmp_path / "nowhere" / "day.png")]) == 2
    printed = capsys.readouterr()
    assert (printed.out, "no folder" in printed.err) == ("", True)
