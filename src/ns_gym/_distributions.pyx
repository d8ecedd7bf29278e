"""Checks of, and distances between, short lists of probabilities."""

import reprlib

import numpy as np

from libc.math cimport fabs

cdef double SUM_TOLERANCE = 1e-6  # admits float32 rounding


cdef list as_floats(values, str name):
    if type(values) is not list and not isinstance(values, (list, tuple, np.ndarray)):
        raise TypeError(f"{name} must be a list of numbers, got {reprlib.repr(values)}")
    try:
        return [value if type(value) is float else <double> value for value in values]
    except (TypeError, OverflowError):
        raise TypeError(f"{name} must be a list of numbers, got {reprlib.repr(values)}") from None


cdef double total_weight(list weights, str name) except -1:
    cdef double weight, total = 0
    for weight in weights:
        if not 0 <= weight <= 1e300:
            raise ValueError(f"{name} must be finite and not negative, got {reprlib.repr(weights)}")
        total += weight
    return total


cpdef list as_distribution(values, str name, Py_ssize_t size=0):
    """The probabilities as a new list of floats. ``size`` is their number, if that is fixed."""
    cdef list probabilities = as_floats(values, name)
    if size and len(probabilities) != size:
        raise ValueError(f"{name} must have {size} entries, got {len(probabilities)}")
    cdef double total = total_weight(probabilities, name)
    if fabs(total - 1) > SUM_TOLERANCE:
        raise ValueError(f"{name} must sum to 1, but {reprlib.repr(values)} sums to {total:.8g}")
    return probabilities


def wasserstein_distance(u, v):
    """Wasserstein-1 distance between two lists of weights on the points 0, 1, 2 and so on.

    Each list is first scaled to sum to 1.

    >>> wasserstein_distance([1, 0, 0], [0, 0, 1])
    2.0
    """
    return distance_between(as_floats(u, "u"), as_floats(v, "v"))


def distance_moved(param, updated):
    """The same distance, to something that is yet to be checked for being a distribution."""
    cdef list first = as_floats(param, "param")
    return distance_between(first, as_distribution(updated, "the updated distribution", len(first)))


cdef double distance_between(list first, list second) except -1:
    if len(first) != len(second):
        raise ValueError(f"the distributions differ in length: {len(first)} and {len(second)}")
    cdef double first_total = total_weight(first, "u"), second_total = total_weight(second, "v")
    if first_total == 0 or second_total == 0:
        raise ValueError("a distribution needs a weight above 0")
    cdef double cdf_gap = 0, distance = 0
    cdef Py_ssize_t point
    for point in range(len(first) - 1):
        cdf_gap += <double> first[point] / first_total - <double> second[point] / second_total
        distance += fabs(cdf_gap)
    return distance


def blend(start, end, double share):
    """The point that lies ``share`` of the way from one list to another."""
    cdef double a, b
    if len(start) != len(end):
        raise ValueError(f"the distributions differ in length: {len(start)} and {len(end)}")
    return [(1 - share) * a + share * b for a, b in zip(start, end)]


def shift_first(probabilities, double shift):
    """Move the first probability within [0, 1], and share the rest evenly among the others."""
    cdef Py_ssize_t others = len(probabilities) - 1
    if others < 1:
        return probabilities
    cdef double first = min(max(<double> next(iter(probabilities)) + shift, 0.0), 1.0)
    return [first] + [(1 - first) / others] * others


def pick(weights, double uniform):
    """The index that a uniform draw from [0, 1) selects; never one of weight 0."""
    cdef list checked = as_floats(weights, "probs")
    cdef double remaining = uniform * total_weight(checked, "probs")
    cdef Py_ssize_t index, chosen = -1
    for index in range(len(checked)):
        if <double> checked[index] > 0:
            chosen = index
            remaining -= <double> checked[index]
            if remaining < 0:
                break
    if chosen < 0:
        raise ValueError("probs needs a weight above 0")
    return chosen
