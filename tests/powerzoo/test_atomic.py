"""The presets of one grid or one device alone. The suite of all tasks holds them to its rules."""

import numpy as np
import pytest
from episodes import play, random_actions

from powerzoo import evaluate_task, list_tasks, make_task_env
from powerzoo.cli import main

DEVICES = ("battery", "solar", "wind", "vehicle", "flexload", "datacenter")
PARTS = ("transmission_grid", "distribution_grid", *DEVICES)


@pytest.mark.parametrize("part", PARTS)
def test_a_preset_is_its_part_alone_and_is_evaluated(part, capsys):
    name = f"atomic_{part}"
    assert name in list_tasks()
    kinds = [resource.resource_type for resource in make_task_env(name).resources.values()]
    assert kinds == ([part] if part in DEVICES else [])
    idle, random = (evaluate_task(kind, name, 4) for kind in ("idle", "random"))
    assert (idle["mean_reward"] == random["mean_reward"]) == (part == "distribution_grid")
    assert idle["normalized_score"] is None
    assert main(["eval", name, "--episodes", "4"]) == 0
    assert f"{idle['mean_reward']:,.3f}" in capsys.readouterr().out


@pytest.mark.parametrize("device", DEVICES)
def test_a_device_is_paid_the_price_of_its_energy(device):
    env = make_task_env(f"atomic_{device}")
    (resource,) = env.resources.values()
    env.reset(options={"day_id": 100})
    rewards, profits = [], []
    for action in random_actions(env.action_space, 47):  # the last step also settles
        _, reward, _, _, info = env.step(action)
        sales = info["price"] * resource.current_p_mw * 0.5
        rewards.append(reward)
        profits.append(sales - resource.status().get("operating_cost", 0))
    assert any(rewards)
    assert rewards == pytest.approx(profits)


def test_a_feeder_alone_takes_an_empty_action_and_pays_for_its_losses():
    _, reward, _, _, info = play(make_task_env("atomic_distribution_grid"), [[]], seed=0)[0]
    assert reward == pytest.approx(-info["price"] * info["p_loss_MW"] * 0.5)
    assert reward < 0


@pytest.mark.parametrize(
    ("device", "safe", "unsafe"), [("solar", -1, 1), ("wind", -1, 1), ("vehicle", -1, 0)]
)
def test_a_threshold_can_be_kept_and_broken(device, safe, unsafe):
    def rate(action):
        result = evaluate_task(
            lambda obs: np.full((len(obs), 1), action), f"atomic_{device}", batched=True
        )
        return result["cost_violation_rate"]

    assert rate(safe) == 0
    assert rate(unsafe) > 0.2


def test_a_device_takes_its_own_arguments_and_another_network():
    env = make_task_env("atomic_battery", capacity_mwh=7, case="Case33bw", bus_id=9)
    battery = env.resources["battery_0"]
    assert (battery.capacity_mwh, battery.bus_id, env.grid.case.n_bus) == (7, 9, 33)
