"""Keeping small matrix products on one thread.

BLAS spreads them over all cores and waits for the slowest, so one busy core makes them many times
slower. Their rounding also depends on the number of threads.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import scipy.linalg  # noqa: F401  # it has a BLAS of its own, which is found only once loaded
from threadpoolctl import ThreadpoolController

_pools = cache(ThreadpoolController)  # finding them takes milliseconds


@contextmanager
def one_blas_thread() -> Iterator[None]:
    with _pools().limit(limits=1, user_api="blas"):
        yield
