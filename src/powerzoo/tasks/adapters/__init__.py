"""The views of a multi-agent task: arrays with a row for each agent, and dicts keyed by agent."""

from powerzoo.tasks.adapters.multi_agent import TaskMultiAgentEnv
from powerzoo.tasks.adapters.stacked import StackedAgents

__all__ = ["StackedAgents", "TaskMultiAgentEnv"]
