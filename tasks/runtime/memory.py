"""Tells Python and glibc how this program uses memory. Other C libraries are left alone."""

import ctypes
import gc
import sys

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3
_LIBC = ctypes.CDLL(None)


def tune_memory() -> None:
    """Spend less time on looking for garbage, and on pages that will soon be needed again."""
    # Importing Prefect, MLflow and Lightning makes millions of objects, none of them garbage.
    gc.set_threshold(100_000, 20, 20)
    # glibc would give each freed array back to the system, and fault the next one in page by page.
    if mallopt := getattr(_LIBC, "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TOP_PAD, 64 << 20)
        mallopt(_M_TRIM_THRESHOLD, 512 << 20)


def release_freed_memory() -> None:
    """Give back what a step has freed. Each thread's heap would otherwise keep its largest size."""
    # A Lightning trainer and its data are a cycle. Searching the oldest objects too would be slow.
    gc.collect(1)
    if arrow := sys.modules.get("pyarrow"):
        arrow.default_memory_pool().release_unused()
    if trim := getattr(_LIBC, "malloc_trim", None):
        trim(0)
