# Algebra on 2 x 2 blocks, stored [row][column][lane].

from powerzoo._simd cimport In, Out, inlined


cdef inline inlined invert(Out block, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t lane
    cdef double a, b, c, d, per_determinant
    for lane in range(width):
        a, b = block[lane], block[width + lane]
        c, d = block[2 * width + lane], block[3 * width + lane]
        per_determinant = 1 / (a * d - b * c)
        block[lane], block[width + lane] = d * per_determinant, -b * per_determinant
        block[2 * width + lane], block[3 * width + lane] = -c * per_determinant, a * per_determinant


cdef inline inlined multiply(
    In block, Out rows, Py_ssize_t n_columns, Py_ssize_t width
) noexcept nogil:
    """rows = block @ rows, for two rows of one or two columns."""
    cdef Py_ssize_t column, lane, at
    cdef double top, bottom
    for column in range(n_columns):
        for lane in range(width):
            at = column * width + lane
            top, bottom = rows[at], rows[n_columns * width + at]
            rows[at] = block[lane] * top + block[width + lane] * bottom
            rows[n_columns * width + at] = (
                block[2 * width + lane] * top + block[3 * width + lane] * bottom
            )


cdef inline inlined subtract_product(
    In block, In rows, Out target, Py_ssize_t n_columns, Py_ssize_t width
) noexcept nogil:
    """target -= block @ rows."""
    cdef Py_ssize_t column, lane, at
    cdef double top, bottom
    for column in range(n_columns):
        for lane in range(width):
            at = column * width + lane
            top, bottom = rows[at], rows[n_columns * width + at]
            target[at] -= block[lane] * top + block[width + lane] * bottom
            target[n_columns * width + at] -= (
                block[2 * width + lane] * top + block[3 * width + lane] * bottom
            )
