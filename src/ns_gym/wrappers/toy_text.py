"""Drift for FrozenLake, CliffWalking and Bridge: what drifts is the chance of slipping."""

from collections.abc import Mapping, Sequence
from typing import Any

from ns_gym import _check
from ns_gym._distributions import as_distribution
from ns_gym.base import UpdateFn, stock
from ns_gym.base.wrapper import Env, Transition
from ns_gym.envs._slip import SlipTable, get_slip, set_slip
from ns_gym.envs.bridge import SLIPS, Transitions
from ns_gym.envs.layout import (
    LEFT_DOWN_RIGHT_UP,
    UP_RIGHT_DOWN_LEFT,
    Cells,
    Move,
    lay_out,
    rewards_by_letter,
)
from ns_gym.wrappers.drift import DriftWrapper
from ns_gym.wrappers.tunable import Tunable

__all__ = ["NSBridgeWrapper", "NSCliffWalkingWrapper", "NSFrozenLakeWrapper"]

Functions = Mapping[str, UpdateFn] | UpdateFn
Rewards = Mapping[str, float] | None


def _by_name(functions: Functions) -> Mapping[str, UpdateFn]:
    return {"P": functions} if isinstance(functions, UpdateFn) else functions


class ToyTextWrapper(DriftWrapper):
    """Replaces the table ``P`` of one of Gymnasium's grids with one whose slip can drift.

    Info: also ``transition_prob``, the probabilities under which the step was taken.
    """

    wrapped_class: str
    initial_prob_dist: list[float]

    def declare_tunables(self) -> Mapping[str, Tunable]:
        return stock.required_entry(self, {self.wrapped_class: {"P": Tunable(get_slip, set_slip)}})

    def _cells(self) -> Cells:
        raise NotImplementedError(f"{type(self).__name__} must override _cells")

    def _prepare_env(self) -> None:
        self._check_fit("P", self.initial_prob_dist)
        self.unwrapped.P = SlipTable(self._cells(), self.initial_prob_dist)

    @property
    def transition_prob(self) -> list[float]:
        """The probabilities that action a is carried out as a, a + 1, a - 1 (and a + 2)."""
        return get_slip(self._base)

    @transition_prob.setter
    def transition_prob(self, probabilities: Sequence[float]) -> None:
        set_slip(self._base, probabilities)

    def _amend(self, transition: Transition) -> None:
        transition[4]["transition_prob"] = get_slip(self._base)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        observation, info = super().reset(seed=seed, options=options)
        # Gymnasium gives an int, to which a vector env would round the other envs' values.
        info["prob"] = 1.0
        return observation, info


class NSFrozenLakeWrapper(ToyTextWrapper):
    """FrozenLake on any map. The base env's own slipperiness is replaced.

    Args:
        tunable_params: ``{"P": function}``, or the function alone.
        initial_prob_dist: the first value of ``P``; by default ``[1, 0, 0]``.
        modified_rewards: rewards for entering S, F, H or G, in place of the base env's.
        is_slippery: True starts from a third each.
    """

    wrapped_class = "FrozenLakeEnv"

    def __init__(
        self,
        env: Env,
        tunable_params: Functions,
        change_notification: bool = False,
        delta_change_notification: bool = False,
        in_sim_change: bool = False,
        initial_prob_dist: Sequence[float] | None = None,
        modified_rewards: Rewards = None,
        *,
        is_slippery: bool = False,
        **kwargs: Any,
    ) -> None:
        slippery = _check.flag(is_slippery, "is_slippery")
        if initial_prob_dist is None:
            initial_prob_dist = [1 / 3] * 3 if slippery else [1, 0, 0]
        elif slippery:
            raise ValueError("give initial_prob_dist or is_slippery=True, not both")
        self.initial_prob_dist = as_distribution(initial_prob_dist, "initial_prob_dist", 3)
        self.modified_rewards = modified_rewards
        flags = change_notification, delta_change_notification, in_sim_change
        super().__init__(env, _by_name(tunable_params), *flags, **kwargs)
        self._record(initial_prob_dist=self.initial_prob_dist, modified_rewards=modified_rewards)

    def _cells(self) -> Cells:
        rows = [b"".join(row).decode() for row in self.unwrapped.desc]
        letters = "".join(rows)
        own_rewards = {
            letters[entered]: float(reward)
            for state, letter in enumerate(letters)
            if letter not in "GH"
            for outcomes in self.unwrapped.P[state].values()
            for _, entered, reward, _ in outcomes
        }
        defaults = dict.fromkeys([*"SFHG", *letters], 0.0) | own_rewards
        rewards = rewards_by_letter(defaults, self.modified_rewards)
        return lay_out(
            rows,
            LEFT_DOWN_RIGHT_UP,
            enter=lambda state, letter: (state, rewards[letter], letter in "GH"),
            stay={"G": 0.0, "H": 0.0},
        )


class NSCliffWalkingWrapper(ToyTextWrapper):
    """CliffWalking, where an action may also be carried out as its opposite.

    Args:
        tunable_params: ``{"P": function}``, or the function alone.
        initial_prob_dist: the first value of ``P``.
        modified_rewards: rewards for entering S, F, H (the cliff) or G, in place of -1, -1, -100
            and 0.
        terminal_cliff: end the episode at a fall, which otherwise only leads back to the start.
    """

    wrapped_class = "CliffWalkingEnv"

    def __init__(
        self,
        env: Env,
        tunable_params: Functions,
        change_notification: bool = False,
        delta_change_notification: bool = False,
        in_sim_change: bool = False,
        initial_prob_dist: Sequence[float] = (1, 0, 0, 0),
        modified_rewards: Rewards = None,
        terminal_cliff: bool = False,
        **kwargs: Any,
    ) -> None:
        self.initial_prob_dist = as_distribution(initial_prob_dist, "initial_prob_dist", 4)
        self.modified_rewards = modified_rewards
        self.terminal_cliff = _check.flag(terminal_cliff, "terminal_cliff")
        flags = change_notification, delta_change_notification, in_sim_change
        super().__init__(env, _by_name(tunable_params), *flags, **kwargs)
        self._record(initial_prob_dist=self.initial_prob_dist, modified_rewards=modified_rewards)
        self._record(terminal_cliff=self.terminal_cliff)

    def _cells(self) -> Cells:
        if self.unwrapped.is_slippery:
            raise ValueError("the base env must not be slippery: set initial_prob_dist instead")
        defaults = {"S": -1.0, "F": -1.0, "H": -100.0, "G": 0.0}
        rewards = rewards_by_letter(defaults, self.modified_rewards)
        height, width = self.unwrapped.shape
        start = int(self.unwrapped.start_state_index)

        def enter(state: int, letter: str) -> Move:
            if letter == "H":
                return start, rewards["H"], self.terminal_cliff
            return state, rewards[letter], letter == "G"

        rows = ["F" * width] * (height - 1) + [f"S{'H' * (width - 2)}G"]
        return lay_out(rows, UP_RIGHT_DOWN_LEFT, enter, stay={})


class NSBridgeWrapper(DriftWrapper):
    """Bridge, with one slip for the whole map or one for each half.

    Args:
        tunable_params: a function for ``P``, or for one or both of ``P_left`` and ``P_right``.
        initial_prob_dist: the first value of each, or a pair for left and right. By default the
            base env's, which is ``[1, 0, 0]`` unless it was given another.
        modified_rewards: rewards for entering S, F, H or G, in place of 0, 0, -1 and 1.
    """

    def __init__(
        self,
        env: Env,
        tunable_params: Functions,
        change_notification: bool = False,
        delta_change_notification: bool = False,
        in_sim_change: bool = False,
        initial_prob_dist: Sequence[float] | Sequence[Sequence[float]] | None = None,
        modified_rewards: Rewards = None,
        **kwargs: Any,
    ) -> None:
        self.initial_prob_dist, self.modified_rewards = initial_prob_dist, modified_rewards
        flags = change_notification, delta_change_notification, in_sim_change
        super().__init__(env, _by_name(tunable_params), *flags, **kwargs)
        self._record(initial_prob_dist=self.initial_prob_dist, modified_rewards=modified_rewards)

    def declare_tunables(self) -> Mapping[str, Tunable]:
        tunables = {name: Tunable.attribute(name) for name in SLIPS}
        return stock.required_entry(self, {"Bridge": tunables})

    def _prepare_env(self) -> None:
        bridge, given = self.unwrapped, self.initial_prob_dist
        starts: dict[str, Any] = {} if given is None else dict.fromkeys(SLIPS, given)
        if is_pair := isinstance(given, tuple | list) and len(given) == 2:
            starts = dict(zip(SLIPS[1:], starts["P"], strict=True))
        starts = {name: as_distribution(p, "initial_prob_dist", 3) for name, p in starts.items()}
        whole = "P" in self.tunable_params
        split = is_pair or not self.tunable_params.keys().isdisjoint(SLIPS[1:])
        if whole and split:
            raise ValueError("P is for the whole map: for two halves, use only P_left and P_right")
        for name in SLIPS:
            self._check_fit(name, getattr(bridge, name))
        if self.modified_rewards is not None:
            bridge.set_rewards(self.modified_rewards)
        for name, probabilities in starts.items():
            setattr(bridge, name, probabilities)
        bridge.split_probs = split or (bridge.split_probs and not whole)
        if starts:
            self.initial_prob_dist = list(starts.values()) if is_pair else starts["P"]

    @property
    def transition_matrix(self) -> Transitions:
        """A new dict, whose ``[s][a]`` lists ``(probability, next state, reward, terminated)``."""
        table: Transitions = self.unwrapped.transition_matrix
        return table
