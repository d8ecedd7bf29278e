"""Monte Carlo tree search with upper confidence bounds, and a child for each outcome met."""

from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.math cimport INFINITY, log, sqrt
from libc.stdint cimport uint64_t

from ns_gym._random cimport next_uniform
from ns_gym.benchmark_algorithms._simulators cimport Outcome, Simulator

MAX_EDGES = 50_000_000  # simulations times actions; the tree then takes up to 2 GB


cdef struct Node:
    Py_ssize_t state
    int visits
    int sibling  # the next outcome of the same action; 0, the root, stands for none


cdef struct Edge:  # an action at a node
    double total_return
    int visits
    int first_child


cdef struct Visit:
    Py_ssize_t node, action
    double reward


cdef class Tree:
    """Each simulation adds at most one node, so all memory is set aside at the start."""

    cdef Simulator simulator
    cdef Py_ssize_t n_actions, n_nodes
    cdef double c, gamma
    cdef uint64_t bits
    cdef Node* nodes
    cdef Edge* edges
    cdef Visit* path

    def __dealloc__(self):
        PyMem_Free(self.nodes)
        PyMem_Free(self.edges)
        PyMem_Free(self.path)

    cdef int allocate(self, Py_ssize_t capacity) except -1:
        self.nodes = <Node*> PyMem_Calloc(capacity, sizeof(Node))
        self.edges = <Edge*> PyMem_Calloc(capacity * self.n_actions, sizeof(Edge))
        self.path = <Visit*> PyMem_Calloc(capacity, sizeof(Visit))
        if not (self.nodes and self.edges and self.path):
            raise MemoryError
        self.n_nodes = 1
        return 0

    cdef inline Py_ssize_t below(self, Py_ssize_t count) noexcept:
        return <Py_ssize_t> (next_uniform(&self.bits) * count)

    cdef Py_ssize_t select(self, Py_ssize_t node) noexcept:
        """Any untried action, or else the one with the highest bound; chance breaks ties."""
        cdef Edge* edges = &self.edges[node * self.n_actions]
        cdef double score, best_score = -INFINITY, log_visits = log(max(self.nodes[node].visits, 1))
        cdef Py_ssize_t action, best = 0, ties = 0
        for action in range(self.n_actions):
            score = INFINITY
            if edges[action].visits:
                score = edges[action].total_return / edges[action].visits
                score += self.c * sqrt(log_visits / edges[action].visits)
            if score > best_score:
                best, best_score, ties = action, score, 1
            elif score == best_score:
                ties += 1
                if self.below(ties) == 0:
                    best = action
        return best

    cdef Py_ssize_t child(self, Py_ssize_t node, Py_ssize_t action, Py_ssize_t state) noexcept:
        cdef Edge* edge = &self.edges[node * self.n_actions + action]
        cdef Py_ssize_t child = edge.first_child
        while child and self.nodes[child].state != state:
            child = self.nodes[child].sibling
        if not child:
            child = self.n_nodes
            self.n_nodes += 1
            self.nodes[child] = Node(state, 0, edge.first_child)
            edge.first_child = <int> child
        return child

    cdef double roll_out(self, Py_ssize_t depth) except? -1:
        cdef double total = 0, discount = 1
        cdef Outcome outcome
        cdef Py_ssize_t step
        for step in range(depth):
            self.simulator.step(self.below(self.n_actions), False, &outcome)
            total += discount * outcome.reward
            discount *= self.gamma
            if outcome.done:
                break
            if step % 4096 == 4095:
                PyErr_CheckSignals()
        return total

    cdef int simulate(self, Py_ssize_t rollout_depth) except -1:
        """Descend to a new node or an ending, roll out from there, and back the return up."""
        cdef Py_ssize_t action, node = 0, depth = 0, n_nodes = self.n_nodes
        cdef Outcome outcome
        self.simulator.restart()
        while self.n_nodes == n_nodes:
            action = self.select(node)
            self.simulator.step(action, True, &outcome)
            self.path[depth] = Visit(node, action, outcome.reward)
            depth += 1
            if outcome.done:
                break
            node = self.child(node, action, outcome.state)

        cdef double value = 0 if outcome.done else self.roll_out(rollout_depth)
        cdef Edge* edge
        for depth in range(depth - 1, -1, -1):
            value = self.path[depth].reward + self.gamma * value
            edge = &self.edges[self.path[depth].node * self.n_actions + self.path[depth].action]
            edge.total_return += value
            edge.visits += 1
            self.nodes[self.path[depth].node].visits += 1
        return 0


def search(
    Simulator simulator not None,
    Py_ssize_t simulations,
    Py_ssize_t rollout_depth,
    double c,
    double gamma,
    uint64_t key,
):
    """The tried action with the best mean return, and each action's mean; None if untried."""
    cdef Py_ssize_t action, n_actions = simulator.n_actions
    if not 1 <= <object> simulations * n_actions <= MAX_EDGES or n_actions < 1:
        raise ValueError(
            f"simulations times actions must be from 1 to {MAX_EDGES:,}, "
            f"got {simulations:,} times {n_actions:,}"
        )
    cdef Tree tree = Tree()
    tree.simulator, tree.n_actions = simulator, n_actions
    tree.c, tree.gamma, tree.bits = c, gamma, key
    tree.allocate(simulations + 1)
    for _ in range(simulations):
        PyErr_CheckSignals()
        tree.simulate(rollout_depth)

    cdef Edge* root = tree.edges
    means = [
        root[action].total_return / root[action].visits if root[action].visits else None
        for action in range(n_actions)
    ]
    ranks = [
        (means[action], root[action].visits, next_uniform(&tree.bits), action)
        for action in range(n_actions)
        if root[action].visits
    ]
    return max(ranks)[3], means
