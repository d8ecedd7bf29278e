cdef inline object own_copy(value):
    """A shallow copy. For the usual types, ``copy.copy`` takes longer than a whole update."""
    if type(value) is float:
        return value
    if type(value) is list:
        return (<list> value)[:]
    from copy import copy
    return copy(value)
