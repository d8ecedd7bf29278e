"""What happens to an update function at every step, and at every reset."""

from ns_gym._random cimport Streams
from ns_gym._values cimport own_copy

from ns_gym import _check
from ns_gym._copying import Shared, clone


def call_update(function, param, t):
    if type(t) is not int:
        _check.number(t, "t")
    if not function.scheduler(t):
        function.prev_param = param
        return param, 0, 0.0
    updated = function._update(own_copy(param), t)
    delta = function._get_delta_change(param, updated, t)
    function.prev_param, function.prev_time = param, t
    return updated, 1, delta


class Snapshot(Shared):
    """An object's attributes, but for those to be ``kept`` as they are by then."""

    __slots__ = ("kept", "state")

    def __init__(self, owner, kept):
        state = {name: value for name, value in vars(owner).items() if name not in kept}
        self.state, self.kept = clone(state, Streams(0), {}), kept


cpdef rewind(owner, Streams streams):
    """Go back to the marked state. Generators run on; those inside containers are replaced."""
    cdef dict members = owner.__dict__
    if "_rewind_point" not in members:  # it was put into the wrapper after the constructor
        owner._mark_start()
    snapshot = members["_rewind_point"]
    cdef dict rewound = clone(snapshot.state, streams, {})
    for name in <tuple?> snapshot.kept:
        member = rewound[name] = members[name]
        if member is not snapshot and hasattr(member, "_rewind_point"):
            rewind(member, streams)
    owner.__dict__ = rewound
