"""Reading maps, and making random ones."""

import pickle

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gym_simplegrid import generate_random_map
from gym_simplegrid.grid import GridModel
from gym_simplegrid.parser import MapParser

WALLS = [[0, 1, 0], [0, 0, 1]]


@pytest.mark.parametrize(
    "rows",
    [
        ["010", "001"],
        ("010", "001"),
        np.array(["010", "001"]),
        [list("010"), list("001")],
        WALLS,
        np.array(WALLS, bool),
        np.array(WALLS, float),
        np.asfortranarray(WALLS),
    ],
)
def test_every_form_of_a_map_reads_the_same(rows):
    parsed = MapParser.parse(rows)
    assert (parsed.tolist(), parsed.dtype) == (WALLS, np.int8)


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
@pytest.mark.parametrize(
    ("rows", "error", "message"),
    [
        ([], ValueError, "empty"),
        ([""], ValueError, "empty"),
        (np.zeros((0, 3)), ValueError, "empty"),
        (["00", "0"], ValueError, "ragged: row 0 has 2 cells, but row 1 is '0'"),
        ([[0], [0, 0]], ValueError, "ragged"),
        (["11", "11"], ValueError, "all walls"),
        (["00", "02"], ValueError, r"'2' at \(1, 1\)"),
        (["0é", "00"], ValueError, r"'é' at \(0, 1\)"),
        (["00\n", "00\n"], ValueError, r"'\\n' at \(0, 2\)"),
        ([[0, 256]], ValueError, r"256 at \(0, 1\)"),
        ([[0, np.nan]], ValueError, r"nan at \(0, 1\)"),
        ([[0, None]], ValueError, r"None at \(0, 1\)"),
        (["00", [0, 0]], ValueError, "all strings or all flat lists"),
        (np.zeros((2, 2, 2)), ValueError, "flat lists"),
        ("5x5", ValueError, "unknown map '5x5'"),
        (["0" * 9000] * 9000, ValueError, "over the limit"),
        (None, TypeError, "list of rows"),
        ([0, 1], TypeError, "list of rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_map_is_named(make, rows, error, message):
    with pytest.raises(error, match=message):
        make("SimpleGrid-v0", obstacle_map=rows)


def test_the_model():
    source = np.array(WALLS, np.int8)
    model = pickle.loads(pickle.dumps(GridModel(source)))
    source[:] = 1
    assert (model.grid.tolist(), model.nrow, model.ncol) == (WALLS, 2, 3)
    assert (model.to_index(1, 2), model.to_xy(5)) == (5, (1, 2))
    assert model.get_next_xy(0, 0, -1, 0) == (-1, 0)
    assert (model.is_free(0, 0), model.is_free(0, 1), model.is_free(-1, 0)) == (True, False, False)
    rng = np.random.default_rng(0)
    assert {model.sample_valid_xy(rng) for _ in range(60)} == {(0, 0), (0, 2), (1, 0), (1, 1)}


@given(st.integers(1, 25), st.integers(2, 25), st.floats(0, 1), st.integers(0, 10**6))
def test_every_free_cell_of_a_random_map_reaches_the_corners(nrow, ncol, density, seed):
    model = GridModel(generate_random_map(nrow, ncol, wall_density=density, seed=seed))
    assert model.grid.shape == (nrow, ncol)
    assert model.grid[0, 0] == model.grid[-1, -1] == 0
    np.testing.assert_array_equal(model.distances(0) < 0, model.grid.ravel())


@pytest.mark.parametrize("density", [0, 0.25, 0.6])
def test_a_random_map_has_the_walls_asked_for(density):
    rows = generate_random_map(20, wall_density=density, seed=0)
    assert "".join(rows).count("1") == 400 * density


def test_the_seed_fixes_a_random_map():
    assert generate_random_map(seed=1) == generate_random_map(seed=np.random.default_rng(1))
    assert len({tuple(generate_random_map(seed=seed)) for seed in range(50)}) == 50


@pytest.mark.parametrize(
    ("kwargs", "message"),
    [
        ({"nrow": 0}, "nrow"),
        ({"nrow": 1}, "at least two cells"),
        ({"nrow": 10**5}, "over the limit"),
        ({"ncol": 2.5}, "ncol"),
        ({"wall_density": 1.5}, "wall_density"),
    ],
)
def test_a_bad_request_for_a_map_is_named(kwargs, message):
    with pytest.raises((TypeError, ValueError), match=message):
        generate_random_map(**kwargs)


def test_a_huge_map_is_solved():
    rows = generate_random_map(2000, seed=0)
    env = gym.make("SimpleGrid-v0", obstacle_map=rows, max_episode_steps=-1)
    env.reset(options={"start_loc": 0, "goal_loc": (1999, 1999)})
    steps = [env.step(action) for action in env.unwrapped.shortest_path()]
    assert steps[-1][:3] == (2000**2 - 1, 1.0, True)
    assert sum(step[1] for step in steps) == 1
