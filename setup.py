"""Compiles every Cython kernel under src/. All other metadata is in pyproject.toml."""

import os
import sys
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup

# For tests: check every index, and leave out SIMD, whose results must be the same without it.
CHECKED = os.environ.get("POWERZOO_CHECKED") == "1"

# Without fused multiply-adds or reordering, scalar and SIMD code give the same bits.
if sys.platform == "win32":
    FLAGS = ["/O2", "/fp:precise"]
else:
    FLAGS = ["-g0", "-fno-math-errno", "-fno-trapping-math", "-ffp-contract=off"]
    FLAGS += ["-O0", "-DPOWERZOO_NO_DISPATCH"] if CHECKED else ["-O3"]

extensions = [
    Extension(
        ".".join(source.relative_to("src").with_suffix("").parts),
        [source.as_posix()],
        include_dirs=[np.get_include(), "src/powerzoo"],
        depends=["src/powerzoo/_simd.h"],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION")],
        extra_compile_args=FLAGS,
    )
    for source in sorted(Path("src").rglob("*.pyx"))
]

setup(
    ext_modules=cythonize(
        extensions,
        build_dir="build/cython-checked" if CHECKED else "build/cython",
        nthreads=os.cpu_count() if sys.platform == "linux" else 0,
        include_path=["src"],
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "wraparound": False,
            "initializedcheck": CHECKED,
            "cdivision": True,
        },
    ),
    options={
        "build": {"build_base": "build/checked-objects" if CHECKED else "build"},
        "build_ext": {"parallel": os.cpu_count()},
    },
)
