"""The columns of a case's tables, in MATPOWER's order. The frames use the same names."""

from enum import IntEnum


class BusType(IntEnum):
    PQ = 1
    PV = 2
    SLACK = 3
    ISOLATED = 4


class Bus(IntEnum):
    id = 0
    type = 1
    Pd = 2
    Qd = 3
    Gs = 4
    Bs = 5
    area = 6
    Vm = 7
    Va = 8
    baseKV = 9
    zone = 10
    Vmax = 11
    Vmin = 12


class Gen(IntEnum):
    bus_id = 0
    Pg = 1
    Qg = 2
    Qmax = 3
    Qmin = 4
    Vg = 5
    mBase = 6
    status = 7
    p_max = 8
    p_min = 9


class Branch(IntEnum):
    from_bus = 0
    to_bus = 1
    r = 2
    x = 3
    b = 4
    rateA = 5
    rateB = 6
    rateC = 7
    ratio = 8
    angle = 9
    status = 10
