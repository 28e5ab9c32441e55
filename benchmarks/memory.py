"""A process's peak memory, on any system."""

import os
import sys
from pathlib import Path


def peak_mib(pid: int | None = None) -> float:
    """Return the most that this process, or another, has held. For another, macOS tells only what it holds now."""
    if sys.platform == "linux":
        status = Path(f"/proc/{pid or os.getpid()}/status").read_text(encoding="utf-8")
        return int(status.partition("VmHWM:")[2].split()[0]) / 2**10
    if sys.platform == "darwin" and pid is None:
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    import psutil

    memory = psutil.Process(pid).memory_info()
    return int(getattr(memory, "peak_wset", memory.rss)) / 2**20
