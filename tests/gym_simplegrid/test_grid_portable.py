"""The kernels' one piece of C, on a compiler that has no 128-bit integers."""

import itertools
import random
import re
import shutil
import subprocess

import pytest
from pages import ROOT

MAIN = r"""
#include <inttypes.h>
#include <stdio.h>
int main(void) {
    uint64_t a, b;
    while (scanf("%" SCNu64 " %" SCNu64, &a, &b) == 2)
        printf("%" PRIu64 "\n", simplegrid_high_product(a, b));
    return 0;
}
"""


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_the_high_product_needs_no_wide_integers(tmp_path):
    kernel = (ROOT / "src/gym_simplegrid/_random.pxd").read_text()
    source = re.search(r'cdef extern from \*:\s+"""(.*?)"""', kernel, re.DOTALL)[1]
    (tmp_path / "product.c").write_text(source + MAIN)
    narrow = ["-U__SIZEOF_INT128__", "-D__int128=missing"]
    subprocess.run(["cc", *narrow, "product.c", "-o", "product"], cwd=tmp_path, check=True)

    rng = random.Random(0)
    edges = [0, 1, 2**32 - 1, 2**32, 2**63, 2**64 - 2**32, 2**64 - 1]
    pairs = list(itertools.product(edges + [rng.getrandbits(64) for _ in range(50)], repeat=2))
    text = "\n".join(f"{a} {b}" for a, b in pairs)
    printed = subprocess.check_output([tmp_path / "product"], input=text, text=True)
    assert list(map(int, printed.split())) == [a * b >> 64 for a, b in pairs]
