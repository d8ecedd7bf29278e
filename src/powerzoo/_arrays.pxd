cimport numpy as cnp


cdef inline bint is_plain(array, int dtype) noexcept:
    """Whether a kernel can read it as a C array of that type."""
    return (
        cnp.PyArray_Check(array) and cnp.PyArray_TYPE(array) == dtype
        and cnp.PyArray_ISCARRAY_RO(array)
    )


cdef inline void* data_of(array, str name, int dtype, Py_ssize_t size) except NULL:
    if not (is_plain(array, dtype) and cnp.PyArray_SIZE(array) == size):
        raise ValueError(f"{name} is not a contiguous array of {size} items of the right dtype")
    return cnp.PyArray_DATA(array)
