import numpy as np
import pytest
import scipy.stats
import yaml
from hypothesis import given
from hypothesis import strategies as st

from ns_gym import utils
from ns_gym.base import Reward

FOLDERS = "results_dir: out\nlogs_dir: logs\n"
COMPLETE = FOLDERS + "num_exp: 2\nnum_workers: 1\nexperiment_name: trial\n"


@pytest.fixture
def parse(tmp_path):
    def run(text, *argv):
        (tmp_path / "config.yaml").write_text(text)
        return utils.parse_config(tmp_path / "config.yaml", argv)

    return run


def test_type_mismatch_checker_strips_only_what_a_wrapper_added():
    observation = {"state": 3, "env_change": {}, "delta_change": {}, "relative_time": 0}
    state, reward = utils.type_mismatch_checker(observation, Reward(2, {}, None, 0))
    assert (state, reward, type(reward)) == (3, 2, int)
    assert utils.type_mismatch_checker({"grid": 1}) == ({"grid": 1}, None)


@given(st.lists(st.tuples(st.floats(0.01, 9), st.floats(0.01, 9)), min_size=1, max_size=8))
def test_wasserstein_distance_is_scipys(pairs):
    u, v = np.transpose(pairs)
    expected = scipy.stats.wasserstein_distance(range(len(u)), range(len(u)), u, v)
    assert utils.wasserstein_distance(u, v) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("other", [[1], [0, 0], [2, -1], [np.nan, 1]])
def test_wasserstein_distance_refuses_what_is_no_distribution(other):
    with pytest.raises(ValueError, match=r"length|weight|negative"):
        utils.wasserstein_distance([1, 0], other)


def test_categorical_sample_follows_the_weights():
    rng = np.random.default_rng(0)
    draws = [utils.categorical_sample([0, 0.25, 0.75, 0], rng) for _ in range(4000)]
    assert np.bincount(draws) / 4000 == pytest.approx([0, 0.25, 0.75], rel=0.08)
    assert utils.categorical_sample(np.array([0, 1])) == 1


def test_state_action_update_works_in_place_or_not_at_all():
    transitions = [(1.0, 4, 0, False), (0.0, 5, 1, True)]
    assert utils.state_action_update(transitions, [0.3, 0.7]) is transitions
    with pytest.raises(ValueError, match="2 entries"):
        utils.state_action_update(transitions, [1])
    assert transitions == [(0.3, 4, 0, False), (0.7, 5, 1, True)]


def test_n_choose_k():
    assert [utils.n_choose_k(5, k) for k in (0, 2, 6)] == [1, 10, 0]


def test_the_command_line_overrides_the_file(parse):
    argv = "--rate=1e-3 --num_exp 5 --experiment_name 007 --verbose --layers [8,8] --shift -2"
    config = parse(COMPLETE + "rate: 0.1\nlayers: [4]\nshift: 0\n", *argv.split())
    changed = [config[key] for key in ("rate", "num_exp", "experiment_name", "layers", "shift")]
    assert changed == [0.001, 5, "007", [8, 8], -2]
    assert "verbose" not in config


def test_a_config_s_numbers_are_read_as_written(parse):
    config = parse(COMPLETE + "rate: 1e-3\nseed: 010\n")
    assert (config["rate"], config["seed"]) == (0.001, 10)


def test_a_config_s_words_stay_words(parse):
    text = "country: NO\nmore: {on: [yes, Off, no, true, FALSE], at: 1:30, answer: On}\n"
    config = parse(COMPLETE + text)
    assert (config["country"], type(config["country"])) == ("NO", str)
    assert config["more"] == {"on": ["yes", "Off", "no", True, False], "at": "1:30", "answer": "On"}
    assert parse(yaml.safe_dump(config)) == parse(yaml.dump(config)) == config
    config = parse(COMPLETE + text + "lands: []", "--lands", "[NO,SE]", "--country", "007")
    assert (config["lands"], config["country"]) == (["NO", "SE"], "007")


def test_yes_and_no_still_work_as_switches(parse):
    text = (
        COMPLETE + "scalar_reward: yes\nenv: {in_sim_change: NO}\nplot: no\nsave: on\nlog: true\n"
    )
    config = parse(text)
    assert config["scalar_reward"] is True
    assert config["env"]["in_sim_change"] is False
    switches = ["plot", "save", "log", "scalar_reward"]
    assert [bool(config[key]) for key in switches] == [False, True, True, True]
    assert not parse(yaml.safe_dump(config))["plot"]
    config = parse(text, *["--plot", "--save", "false", "--log", "off", "--scalar_reward=no"])
    assert [config[key] for key in switches] == [True, False, False, False]


def test_a_script_keeps_its_own_options(parse, caplog):
    argv = "--seeds 3 --num_exps=4 --num 5 --max-steps 6 -- --num_exp 7"
    assert parse(COMPLETE, *argv.split()) == parse(COMPLETE) | {"max_steps": 6}
    assert "--num_exps is left to the script, and does not set num_exp" in caplog.messages


def test_missing_settings_get_defaults_with_warnings(parse):
    with pytest.warns(UserWarning, match="does not set") as caught:
        config = parse(FOLDERS)
    assert (len(caught), config["num_exp"], config["num_workers"]) == (3, 1, 1)
    assert config["experiment_name"].startswith("experiment_")


@pytest.mark.parametrize(
    ("text", "argv", "cause"),
    [
        ("results_dir: out", [], "logs_dir"),
        ("- a list", [], "mapping"),
        (COMPLETE + "num_exp: 3", [], "given twice"),
        ("a: [", [], "not valid YAML"),
        ("a: !!python/name:print", [], "not valid YAML"),
        pytest.param("#" * 2**23, [], "4 MiB", id="huge"),
        (COMPLETE, ["--num_exp"], "needs a value"),
    ],
)
def test_a_bad_config_is_refused(parse, text, argv, cause):
    with pytest.raises(ValueError, match=cause):
        parse(text, *argv)


def test_names_stay_as_they_were_typed(parse):
    config = parse(
        "results_dir: 2024\nlogs_dir: 007\nexperiment_name: 1.10\nnum_exp: 2\nnum_workers: 1"
    )
    assert list(config.values()) == ["2024", "007", "1.10", 2, 1]
