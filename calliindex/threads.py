"""Keeping numerical libraries from oversubscribing the cores in a pool of processes."""

from collections.abc import Iterator
from contextlib import contextmanager


def limit_threads(count: int = 1) -> None:
    """Load the libraries and limit them. Call it in the child: they can hang after `fork`."""
    import cv2
    import faiss
    import threadpoolctl

    cv2.setNumThreads(count)
    threadpoolctl.threadpool_limits(count)
    faiss.omp_set_num_threads(count)


@contextmanager
def search_threads(count: int) -> Iterator[None]:
    """Let one large search use several cores, then go back to the limit in force."""
    import faiss
    import threadpoolctl

    before = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(count)
    try:
        with threadpoolctl.threadpool_limits(count):
            yield
    finally:
        faiss.omp_set_num_threads(before)
