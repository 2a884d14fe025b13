"""Independent pieces of work on every core."""

from collections.abc import Callable, Iterator, Sequence

from joblib import Parallel, cpu_count, delayed

_WORTH_STARTING_WORKERS = 8


def map_on_cores[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[Result]:
    """Results in order. LOKY_MAX_CPU_COUNT limits the cores."""
    jobs = min(cpu_count(), len(items) // _WORTH_STARTING_WORKERS + 1)
    return Parallel(jobs, return_as="generator")(delayed(work)(item) for item in items)
