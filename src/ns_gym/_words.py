"""Keeps yes, no, on and off in a config as the words that they are."""

from typing import Any

import yaml

from powerzoo._yaml import DataLoader, read_value

SWITCH_WORDS = {"yes": True, "on": True, "true": True, "no": False, "off": False, "false": False}
# The package's own arguments that are true or false, which a script may take from its config.
FLAGS = frozenset(
    {
        "change_notification",
        "delta_change_notification",
        "in_sim_change",
        "include_AlphaZero",
        "include_MCTS",
        "include_RL",
        "is_slippery",
        "multiprocess",
        "normalize",
        "persistent_params",
        "scalar_reward",
        "split_probs",
        "terminal_cliff",
        "verbose",
    }
)
_BOOL = "tag:yaml.org,2002:bool"


class No(str):
    """The text "no" or "off", false in an ``if``: it may be a switch of the script's own."""

    def __bool__(self) -> bool:
        return False


class WordLoader(DataLoader):
    """Only true and false are flags, as in YAML 1.2, except under the keys in ``FLAGS``."""

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        return {key: as_setting(key, value) for key, value in mapping.items()}

    def construct_word(self, node: Any) -> bool | str:
        word: str = node.value
        if word.lower() in ("true", "false"):
            return word.lower() == "true"
        return word if word == "NO" or SWITCH_WORDS[word.lower()] else No(word)  # NO is Norway


def as_setting(key: Any, value: Any) -> Any:
    """The value, or under one of ``FLAGS`` the flag that it spells."""
    is_word = key in FLAGS and isinstance(value, str)
    return SWITCH_WORDS.get(value.lower(), value) if is_word else value


def read_override(key: str, text: str | None, present: Any) -> Any:
    """What ``--key text`` means for a setting that has the value ``present``."""
    is_switch = str(present).lower() in SWITCH_WORDS
    if text is None:
        if not is_switch:
            raise ValueError(f"--{key} needs a value")
        return True
    if isinstance(present, str) and not (is_switch and text.lower() in SWITCH_WORDS):
        return text
    if isinstance(present, bool):
        return read_value(text)
    return as_setting(key, read_value(text, WordLoader))


def _represent(dumper: Any, word: No) -> Any:
    return dumper.represent_scalar(_BOOL, str(word))


WordLoader.add_constructor(_BOOL, WordLoader.construct_word)
# So that a script can save its config again.
yaml.SafeDumper.add_representer(No, _represent)
yaml.Dumper.add_representer(No, _represent)
