"""List the tasks and the bundled networks."""

from argparse import ArgumentParser, Namespace

from powerzoo.commands.table import print_table


def add_arguments(parser: ArgumentParser) -> None:
    """It takes none."""


def execute(arguments: Namespace) -> int:
    from powerzoo.case import list_cases
    from powerzoo.tasks import get_task_info, list_tasks

    keys = ("name", "revision", "agent_mode", "description")
    rows = [[get_task_info(name)[key] for key in keys] for name in list_tasks()]
    print_table([("task", "revision", "agents", ""), *rows])
    print(f"\nnetworks: {', '.join(list_cases())}")
    return 0
