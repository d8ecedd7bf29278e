"""Traces a shortfall or a spill to the devices that it falls on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from powerzoo._delivery import OUTCOME_FIELDS, Delivery
from powerzoo.case import Case
from powerzoo.envs.engine.model import Model
from powerzoo.envs.resource import FlexLoad, ResourceEnv


class Connection(NamedTuple):
    """Where the column ``<name>/p_mw`` enters a network."""

    bus_row: int
    name: str
    is_relief: bool = False  # it injects by dropping load, so it has nothing to spill


def connections_of(devices: Mapping[str, ResourceEnv], case: Case | None) -> list[Connection]:
    """Without a case, all are on one bus."""
    bus_ids = [device.bus_id for device in devices.values()]
    rows = [0] * len(devices) if case is None else case.bus_rows(bus_ids).tolist()
    return [
        Connection(row, name, isinstance(device, FlexLoad))
        for row, (name, device) in zip(rows, devices.items(), strict=True)
    ]


def add_delivery(
    model: Model,
    connections: Sequence[Connection],
    asked_mw: int,
    served_mw: int,
    surplus_mw: int | None = None,
) -> None:
    """Give each its ``delivered_mw`` and ``unserved_mw``, from the buses' net demands.

    ``surplus_mw`` is what ``Surplus`` writes; without it each bus knows only of its own spill.
    """
    nodes, devices = [], list[tuple[int, int, int]]()
    for row, at_bus in groupby(sorted(connections), lambda connection: connection.bus_row):
        first = len(devices)
        for _, name, is_relief in at_bus:
            outcome = model.add_record(OUTCOME_FIELDS, f"{name}/")
            devices.append((model[f"{name}/p_mw"], outcome, is_relief))
        surplus = -1 if surplus_mw is None else surplus_mw + row
        nodes.append((asked_mw + row, served_mw + row, surplus, first, len(devices)))
    if devices:
        model.add_stage(Delivery(nodes, devices))
