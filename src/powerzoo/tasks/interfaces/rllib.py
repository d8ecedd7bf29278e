"""The multi-agent adapter as an RLlib env. Importing this module imports Ray."""

from ray.rllib.env.multi_agent_env import MultiAgentEnv

from powerzoo.tasks.adapters import StackedAgents, TaskMultiAgentEnv


class TaskRLlibEnv(TaskMultiAgentEnv, MultiAgentEnv):  # type: ignore[misc]
    """``TaskMultiAgentEnv`` with RLlib's parent class, which its env runners ask for."""

    def __init__(self, stacked: StackedAgents) -> None:
        TaskMultiAgentEnv.__init__(self, stacked)
        MultiAgentEnv.__init__(self)
