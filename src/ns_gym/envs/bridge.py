"""A choice between a short, narrow way to a goal and a long, wide one."""

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded

from ns_gym import _check
from ns_gym._actions import checked_action
from ns_gym._distributions import as_distribution, pick
from ns_gym.envs._slip import SlipTable
from ns_gym.envs.layout import LEFT_DOWN_RIGHT_UP, lay_out, rewards_by_letter

MAPS = {"bridge": ("HHHHHHHH", "FFFFFHHH", "GFHFSFFG", "FFFFFHHH", "HHHHHHHH")}
REWARDS = {"S": 0.0, "F": 0.0, "H": -1.0, "G": 1.0}
SLIPS = ("P", "P_left", "P_right")
LETTER_RGB = {
    b"S": (255, 255, 255),
    b"F": (255, 255, 255),
    b"H": (0, 0, 0),
    b"G": (0, 200, 0),
    b"X": (255, 205, 0),
}
TILE_PX = 32

Transitions = dict[int, dict[int, list[tuple[float, int, float, bool]]]]


class Bridge(gym.Env[int, int]):
    """Reach either goal without falling into a hole.

    Action: 0 left, 1 down, 2 right, 3 up. With the probabilities ``P`` it is carried out as
        a, a + 1 or a - 1, mod 4. The edges block.
    Observation: ``8 * row + column``.
    Reward: 1 for a goal, -1 for a hole, else 0.
    Start: state 20.
    End: terminates in a goal or a hole.
    Info: ``prob``, the probability of the step's outcome; at a reset, that of not slipping.

    Args:
        global_init_probs: the first value of ``P``, ``P_left`` and ``P_right``.
        epsilon: has no meaning, and must be left as it is.
        split_probs: use ``P_left`` in columns 0 to 3 and ``P_right`` in the rest, not ``P``.
        render_mode: "ansi" makes ``render`` return the map, which it otherwise prints. "human"
            prints it after every step too. "rgb_array" returns a picture of it.

    >>> env = Bridge()
    >>> env.reset(seed=0)
    (20, {'prob': 1.0})
    >>> [env.step(2)[:3] for _ in range(3)]
    [(21, 0.0, False), (22, 0.0, False), (23, 1.0, True)]
    """

    metadata = {"render_modes": ["human", "ansi", "rgb_array"], "render_fps": 4}  # noqa: RUF012
    follows_table = True

    def __init__(
        self,
        global_init_probs: Sequence[float] = (1, 0, 0),
        map_name: str = "bridge",
        epsilon: float = 0.5,
        split_probs: bool = False,
        render_mode: str | None = None,
    ) -> None:
        if epsilon != 0.5:
            raise ValueError("epsilon is not supported: set the slip with global_init_probs")
        self.metadata = dict(self.metadata)  # vector envs write into it
        if render_mode is not None:
            modes = self.metadata["render_modes"]
            self.render_mode = _check.choice(render_mode, "render_mode", modes)
        self._rows = MAPS[_check.choice(map_name, "map_name", MAPS)]
        self.map = np.asarray(self._rows, dtype="c")
        self.nrow, self.ncol = self.map.shape
        self.nS, self.nA = self.map.size, 4
        self.observation_space = gym.spaces.Discrete(self.nS)  # type: ignore[assignment]
        self.action_space = gym.spaces.Discrete(self.nA)  # type: ignore[assignment]
        first = as_distribution(global_init_probs, "global_init_probs", 3)
        self.P, self.P_left, self.P_right = first, first, first
        self.split_probs = _check.flag(split_probs, "split_probs")
        self.s = self._start = "".join(self._rows).index("S")
        self._has_reset = False
        self.set_rewards(None)

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, as_distribution(value, name, 3) if name in SLIPS else value)

    def set_rewards(self, modified_rewards: Mapping[str, float] | None) -> None:
        """Pay these for entering S, F, H or G; letters that are left out pay the usual."""
        rewards = rewards_by_letter(REWARDS, modified_rewards)
        cells = lay_out(
            self._rows,
            LEFT_DOWN_RIGHT_UP,
            enter=lambda state, letter: (state, rewards[letter], letter in "GH"),
            stay={letter: rewards[letter] for letter in "GH"},
            first_right_column=self.ncol // 2,
        )
        self._table = SlipTable(cells, self.P, self.P)

    @property
    def left_side_prob(self) -> list[float]:
        """``P_left`` by another name."""
        return self.P_left

    @left_side_prob.setter
    def left_side_prob(self, probabilities: list[float]) -> None:
        self.P_left = probabilities

    @property
    def right_side_prob(self) -> list[float]:
        """``P_right`` by another name."""
        return self.P_right

    @right_side_prob.setter
    def right_side_prob(self, probabilities: list[float]) -> None:
        self.P_right = probabilities

    def get_loc_based_prob(self, coord: Sequence[int]) -> list[float]:
        """``P_left`` or ``P_right``, by the half that ``(row, column)`` is in."""
        return self.P_left if coord[1] < self.ncol // 2 else self.P_right

    @property
    def transition_matrix(self) -> Transitions:
        """A new dict, whose ``[s][a]`` lists ``(probability, next state, reward, terminated)``."""
        return {state: dict(row) for state, row in self.slip_table.items()}

    @property
    def slip_table(self) -> SlipTable:
        """The same, read-only, with each row built only when it is read."""
        zones = (self.P_left, self.P_right) if self.split_probs else (self.P, self.P)
        return self._table.with_slips(zones)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        if options:
            raise ValueError(f"Bridge takes no reset options, got {list(options)}")
        super().reset(seed=seed)
        self.s, self._has_reset = self._start, True
        if self.render_mode == "human":
            self.render()
        return self.s, {"prob": self.slip_table[self.s][0][0][0]}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        if not self._has_reset:
            raise ResetNeeded("call reset() before step()")
        outcomes = self.slip_table[self.s][checked_action(self.action_space, action)]
        chosen = pick([outcome[0] for outcome in outcomes], self.np_random.random())
        probability, self.s, reward, terminated = outcomes[chosen]
        if self.render_mode == "human":
            self.render()
        return self.s, reward, terminated, False, {"prob": probability}

    def render(self) -> Any:
        """The map's letters, with X for the agent."""
        letters = self.map.copy()
        letters.flat[self.s] = b"X"
        if self.render_mode == "rgb_array":
            tiles = np.array([[LETTER_RGB[letter] for letter in row] for row in letters], np.uint8)
            return tiles.repeat(TILE_PX, axis=0).repeat(TILE_PX, axis=1)
        text = "".join(f"{row.tobytes().decode()}\n" for row in letters)
        if self.render_mode == "ansi":
            return text
        print(text)
        return None
