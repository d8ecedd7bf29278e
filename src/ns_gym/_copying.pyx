"""A deep copy for planning: quick, blind to the original's future draws, and with no window.

It differs from ``copy.deepcopy`` in these ways:

- Every random generator is replaced by an unrelated one.
- Specs, ``Shared`` objects and spaces that have no generator are not copied.
- An ``EzPickle`` env keeps its state, where its own hooks would build a new env.
- pygame objects become None, and wrappers that only show or record frames are left out.
"""

import copy
import random
import types
from itertools import islice

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils import EzPickle
from gymnasium.wrappers import HumanRendering, PassiveEnvChecker, RecordVideo

cimport numpy as cnp
from cpython.dict cimport PyDict_Next
from cpython.object cimport PyObject

from ns_gym._random cimport Streams

from ns_gym._random import GENERATORS, reseed

cnp.import_array()

cdef extern from "Python.h":
    int Py_EnterRecursiveCall(const char* where) except -1
    void Py_LeaveRecursiveCall()
    dict PyObject_GenericGetDict(owner, void* context)
    int PyObject_GenericSetDict(owner, members, void* context) except -1


class Shared:
    """Something that nobody changes at any depth, so that copies can share it unread."""

    __slots__ = ()


class Constant(Shared, tuple):
    __slots__ = ()


cdef enum Kind:
    SHARED, ARRAY, LIST, TUPLE, DICT, GENERATOR, OLD_GENERATOR, SPACE, GRAPHICS, DISPLAY, PLAIN, ENV
    OTHER

STREAMS = "ns_gym.streams"  # the key under which a memo hands its streams to a __deepcopy__

cdef dict kinds = {list: LIST, tuple: TUPLE, dict: DICT, np.ndarray: ARRAY}
cdef tuple SHARED_TYPES = (
    type(None), int, float, complex, str, bytes, range, frozenset, type, types.FunctionType,
    types.ModuleType, np.number, np.bool_, np.dtype, Shared, EnvSpec,
)
cdef tuple COPY_HOOKS = (
    "__new__", "__deepcopy__", "__reduce__", "__reduce_ex__", "__getstate__", "__setstate__"
)
cdef tuple ACTION_SPACES = ("action_space", "_action_space")
cdef tuple SPACES = (*ACTION_SPACES, "observation_space", "_observation_space")
cdef frozenset NOTHING = frozenset()
ENV_CONSTANTS = frozenset({"metadata", "_saved_kwargs", "_previous_data", *SPACES})
cdef str SAMPLER = "ns_gym.sampler"  # in a memo: the generator of all the copy's action spaces
cdef object new_object = object.__new__, new_tuple = tuple.__new__, Env = gym.Env


cdef bint is_ours(cls, str name) except -1:
    """Spots PowerZoo's marks without importing it. Its ``CheapCopy`` copies as usual."""
    return cls.__name__ == name and cls.__module__.startswith("powerzoo.")


cdef bint is_plain(cls) except -1:
    """Whether an instance is nothing but its ``__dict__``, with no say in how it is copied."""
    if not cls.__dictoffset__:
        return False
    for parent in cls.__mro__:
        if parent is not object and parent is not EzPickle and not is_ours(parent, "CheapCopy"):
            members = vars(parent)
            if members.get("__slots__") or not members.keys().isdisjoint(COPY_HOOKS):
                return False
    return True


cdef Kind classify(cls) except *:
    if issubclass(cls, SHARED_TYPES) or any([is_ours(parent, "Shared") for parent in cls.__mro__]):
        return SHARED
    if issubclass(cls, tuple) and hasattr(cls, "_make") and not cls.__dictoffset__:
        return TUPLE
    if issubclass(cls, np.random.Generator):
        return GENERATOR
    if cls is random.Random or cls is np.random.RandomState:
        return OLD_GENERATOR
    if issubclass(cls, gym.Space):
        return SPACE
    if issubclass(cls, (HumanRendering, RecordVideo)):
        return DISPLAY
    if issubclass(cls, gym.Env):
        return ENV if is_plain(cls) else OTHER
    if cls.__module__.partition(".")[0] == "pygame" or repr(cls) == "<class 'Clock'>":
        return GRAPHICS
    return PLAIN if is_plain(cls) and not issubclass(cls, BaseException) else OTHER


cdef inline Kind kind_of(value) except *:
    cls = type(value)
    if value is None or cls is float or cls is int or cls is bool or cls is str:
        return SHARED
    kind = kinds.get(cls)
    if kind is None:
        kind = kinds[cls] = classify(cls)
    return kind


cpdef object clone(value, Streams streams, dict memo):
    """A copy of anything. ``memo`` is that of ``copy.deepcopy``, and may hold substitutes."""
    cdef Kind kind = kind_of(value)
    if kind == SHARED:
        return value
    if streams is None or memo is None:
        raise TypeError("clone needs streams and a memo")
    key = <size_t> <PyObject*> value
    if key in memo:
        return memo[key]
    Py_EnterRecursiveCall(" while copying an env")
    try:
        twin = memo[key] = clone_new(value, kind, streams, memo, key)
    finally:
        Py_LeaveRecursiveCall()
    return twin


cdef object clone_new(value, Kind kind, Streams streams, dict memo, key):
    if kind == ENV:
        return clone_env(value, streams, memo, ENV_CONSTANTS)
    if kind == PLAIN:
        return clone_attributes(value, streams, memo, NOTHING)
    if kind == ARRAY and cnp.PyArray_TYPE(value) != cnp.NPY_OBJECT:
        return cnp.PyArray_NewCopy(value, cnp.NPY_KEEPORDER)
    if kind == GENERATOR:
        return streams.generator()
    if kind == OLD_GENERATOR:
        return type(value)(streams.next_key() >> 32)
    if kind == SPACE:
        return with_generator(value, streams.generator()) if has_generator(value) else value
    if kind in (TUPLE, LIST, DICT) and all_graphics(value.values() if kind == DICT else value):
        return None  # sprites, which an env loads again when it finds none
    if kind == TUPLE:
        for item in value:
            if clone(item, streams, memo) is not item:  # the memo keeps the copy for the next line
                return new_tuple(type(value), [clone(item, streams, memo) for item in value])
        return value
    if kind == LIST:
        twin = memo[key] = []
        twin += [clone(item, streams, memo) for item in <list> value]
        return twin
    if kind == DICT:
        twin = memo[key] = (<dict> value).copy()
        clone_values(twin, streams, memo, NOTHING)
        return twin
    if kind == GRAPHICS:
        return None
    if kind == DISPLAY:
        return clone(value.env, streams, memo)
    return clone_by_its_own_rules(value, streams, memo)


cdef bint all_graphics(items) except -1:
    for item in items:
        if kind_of(item) != GRAPHICS:
            return False
    return len(items) > 0


cdef int clone_values(dict members, Streams streams, dict memo, frozenset shared) except -1:
    cdef Py_ssize_t position = 0
    cdef PyObject* name
    cdef PyObject* value
    while PyDict_Next(members, &position, &name, &value):
        if kind_of(<object> value) != SHARED and <object> name not in shared:
            held = <object> value
            members[<object> name] = clone(held, streams, memo)
    return 0


cdef object clone_attributes(original, Streams streams, dict memo, frozenset shared):
    twin = memo[<size_t> <PyObject*> original] = new_object(type(original))
    cdef dict members = PyObject_GenericGetDict(original, NULL).copy()
    clone_values(members, streams, memo, shared)
    PyObject_GenericSetDict(twin, members, NULL)
    return twin


cpdef object clone_env(env, Streams streams, dict memo, frozenset shared):
    """A copy of one env or wrapper, with all below it, that shares the attributes named."""
    if streams is None or memo is None or shared is None:
        raise TypeError("clone_env needs streams, a memo and a set of names")
    twin = clone_attributes(env, streams, memo, shared)
    detach(twin, streams, memo)
    return twin


cdef object clone_by_its_own_rules(value, Streams streams, dict memo):
    memo[STREAMS] = streams
    if not isinstance(value, Env):
        return deep_copy_reseeded(value, streams, memo)
    if "is_sim_env" in value.__dict__:  # a drifting wrapper, which sees to all of this itself
        return value.__deepcopy__(memo)
    # Substitutes spare a __deepcopy__ the slow copies that would only be thrown away.
    for layer in layers(value):
        for name in SPACES:
            if (space := layer.__dict__.get(name)) is not None:
                memo[id(space)] = space
    generator = clone(layer._np_random, streams, memo) or streams.generator()
    twin = deep_copy_reseeded(value, streams, memo)
    for layer in layers(twin):
        detach(layer, streams, memo)
    layer._np_random = generator
    return twin


cdef object deep_copy_reseeded(value, Streams streams, dict memo):
    """The memo lists what the copy has made, so it shows the generators at any depth."""
    cdef Py_ssize_t known = len(memo)
    own_way = getattr(type(value), "__deepcopy__", None)
    twin = copy.deepcopy(value, memo) if own_way is None else own_way(value, memo)
    if len(memo) > known:
        for key, made in islice(reversed(memo.items()), len(memo) - known):
            if isinstance(made, GENERATORS) and key != id(made):
                reseed(made, Streams(streams.next_key()))
    return twin


def layers(env):
    """Every wrapper from the outside in, then the base env."""
    cdef list found = [env]
    while isinstance(env, gym.Wrapper):
        env = env.env
        found.append(env)
    return found


cdef int detach(env, Streams streams, dict memo) except -1:
    """Cut a copy's remaining ties to the original's seed, action sampler, metadata and screen."""
    cdef dict members = env.__dict__
    for name in ACTION_SPACES:
        if members.get(name) is not None:
            if SAMPLER not in memo:
                memo[SAMPLER] = streams.generator()
            members[name] = with_generator(members[name], memo[SAMPLER])
    if type(metadata := members.get("metadata")) is dict:
        members["metadata"] = (<dict> metadata).copy()
    if "_np_random_seed" in members:
        members["_np_random_seed"] = -1  # Gymnasium's mark for an unknown seed
    if members.get("render_mode") == "human":
        members["render_mode"] = None
    if type(env) is PassiveEnvChecker:
        # Checking each copy would cost many steps' time, and it keeps an info of the original.
        members["checked_step"] = members["checked_data_reuse"] = True
        members["_previous_data"] = None
    return 0


cdef bint has_generator(space) except -1:
    cdef dict members = PyObject_GenericGetDict(space, NULL)
    if members.get("_np_random") is not None:
        return True
    parts = members.get("spaces") or ()
    for part in parts.values() if isinstance(parts, dict) else parts:
        if has_generator(part):
            return True
    return False


cdef object with_generator(space, generator):
    twin = new_object(type(space))
    cdef dict members = PyObject_GenericGetDict(space, NULL).copy()
    members["_np_random"] = generator
    parts = members.get("spaces")
    if isinstance(parts, dict):
        members["spaces"] = {name: with_generator(part, generator) for name, part in parts.items()}
    elif parts is not None:
        members["spaces"] = tuple([with_generator(part, generator) for part in parts])
    PyObject_GenericSetDict(twin, members, NULL)
    return twin
