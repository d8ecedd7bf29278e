"""The rules of the maze, shared by the single env, the batch and the planners."""

from libc.stdint cimport int64_t, uint8_t

from gym_simplegrid._random cimport Stream, draw_below


cdef enum:
    UP, DOWN, LEFT, RIGHT, N_MOVES


cdef enum:
    WALL = 1 << N_MOVES  # the bit of `exits` above those of the four directions
    NOWHERE = -1


cdef enum:
    STRAIGHT, VEER_UP_OR_LEFT, VEER_DOWN_OR_RIGHT


cdef struct Maze:
    const uint8_t* exits  # (n_cells,), bit d: direction d leads to a free cell
    const int* region  # (n_cells,), NOWHERE for walls and for cells with no exit
    const int* members  # the free cells, region by region, then those with no exit
    const int* first_member  # (n_regions + 1,)
    int ncol, n_regions
    int n_linked  # free cells with an exit


cdef struct Move:
    int cell
    int reward


cdef struct Route:
    int start, goal


# These have no branches, so that the batch's loops over them vectorise.


cdef inline int reward_of(bint is_open, bint is_goal) noexcept nogil:
    """-1 for a wall or the edge, 1 for the goal, else 0."""
    return <int>is_open - 1 + (is_open & is_goal)


cdef inline int offset_of(int direction, int ncol) noexcept nogil:
    """What a move adds to a cell's index."""
    cdef int stride = 1 if direction & LEFT else ncol
    return stride if direction & DOWN else -stride


cdef inline Move move(int exits, int ncol, int cell, int goal, int direction) noexcept nogil:
    cdef int is_open = exits >> direction & 1
    cdef Move result
    result.cell = cell + (offset_of(direction, ncol) & -is_open)
    result.reward = reward_of(is_open, result.cell == goal)
    return result


cdef inline int veer_of(double draw, double slip_probability) noexcept nogil:
    return 2 * <int>(draw < slip_probability) - <int>(draw < 0.5 * slip_probability)


cdef inline int direction_of(int action, int veer) noexcept nogil:
    cdef int sideways = (~action & LEFT) + veer - VEER_UP_OR_LEFT
    return action + ((sideways - action) & -<int>(veer != STRAIGHT))


cdef inline bint out_of_steps(int64_t steps, int64_t max_steps, bint done) noexcept nogil:
    return (steps >= max_steps) & (not done)


cdef inline int draw_partner(const Maze* maze, int cell, Stream stream) noexcept nogil:
    """Another cell of the same region. ``cell`` must have an exit."""
    cdef int region = 0 if maze.n_regions == 1 else maze.region[cell]  # saves a cache miss
    cdef int first = maze.first_member[region], last = maze.first_member[region + 1] - 1
    cdef int partner = maze.members[first + draw_below(stream, last - first)]
    return maze.members[last] if partner == cell else partner


cdef inline Route draw_route(const Maze* maze, int start, int goal, Stream stream) noexcept nogil:
    """Fill in the ends that are NOWHERE. ``Board.check_route`` must have accepted the pair."""
    cdef Route route
    if start == NOWHERE and goal == NOWHERE:
        start = maze.members[draw_below(stream, maze.n_linked)]
    route.start = draw_partner(maze, goal, stream) if start == NOWHERE else start
    route.goal = draw_partner(maze, start, stream) if goal == NOWHERE else goal
    return route
