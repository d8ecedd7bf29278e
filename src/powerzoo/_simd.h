/* Function attributes for the hot loops. A kernel takes them on by returning one of the
   aliases of void in _simd.pxd, which is the one way to put an attribute on a cdef function. */
#ifndef POWERZOO_SIMD_H
#define POWERZOO_SIMD_H

#include <limits.h> /* defines __GLIBC__ */

#if defined(__GNUC__)
#define POWERZOO_INLINED __attribute__((always_inline))
/* The address is only a hint, so it may lie past an array's end. */
#define POWERZOO_PREFETCH(start, offset) \
    __builtin_prefetch((const void*)((size_t)(start) + sizeof(double) * (offset)), 0, 2)
#else
#define POWERZOO_INLINED
#define POWERZOO_PREFETCH(start, offset)
#endif

/* GCC compiles a comparison with a constant to a branch, which random actions mispredict. With a
   variable it takes the minimum or maximum in one instruction. */
#if defined(__GNUC__) && defined(__SSE2__)
#define POWERZOO_HIDE_CONSTANT(x) if (__builtin_constant_p(x)) __asm__("" : "+x"(x))
#else
#define POWERZOO_HIDE_CONSTANT(x)
#endif

/* One copy of the function for each instruction set; the loader picks the best for the CPU.
   That needs glibc's indirect functions. Elsewhere the compiler's baseline SIMD is used. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && !defined(POWERZOO_NO_DISPATCH)
#define POWERZOO_DISPATCHED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define POWERZOO_DISPATCHED
#endif

#endif
