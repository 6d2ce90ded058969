"""How much more memory this process may take, by the machine's limits or the user's word."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from hierjax.errors import HierjaxError

VARIABLE = "HIERJAX_MEMORY"

# By the controllers in a line of /proc/self/cgroup: the folder, the files of the limit and of the
# use, and the prefix of the totals in memory.stat. Version 2 names no controller.
_CGROUPS = {
    "": ("sys/fs/cgroup", "memory.max", "memory.current", ""),
    "memory": ("sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def stated_bytes() -> int | None:
    """What `HIERJAX_MEMORY` allows the whole process, if it is set. `4G` is 4 × 2³⁰."""
    if not (value := os.environ.get(VARIABLE, "").strip()):
        return None
    match = re.fullmatch(r"(\d{1,20}(?:\.\d+)?) *(?:([KMGT])I?)?B?", value.upper())
    if not match or not float(match[1]):
        raise HierjaxError(f"{VARIABLE} must be a size such as 4G or 500M; got {value!r}")
    return int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " "))


def free_bytes(root: Path = Path("/")) -> int:
    """The least that the machine, the process's control groups and its address space leave."""
    import psutil  # slow to import

    left, process = [psutil.virtual_memory().available, *_in_cgroups(root)], psutil.Process()
    if hasattr(psutil, "RLIMIT_AS"):
        limit, _ = process.rlimit(psutil.RLIMIT_AS)
        left += [] if limit == psutil.RLIM_INFINITY else [limit - process.memory_info().vms]
    return max(min(left), 0)


def _in_cgroups(root: Path) -> Iterator[int]:
    """What the process's group and each one above it leave. psutil does not read these."""
    for controllers, group in re.findall(
        r"(?m)^\d+:(.*?):/(.*)$", _text(root / "proc/self/cgroup")
    ):
        for controller in _CGROUPS.keys() & {*controllers.split(",")}:
            top, limit_file, use_file, prefix = _CGROUPS[controller]
            for level in (group, *PurePosixPath(group).parents):
                folder = root / top / level
                limit, use = (_text(folder / name).strip() for name in (limit_file, use_file))
                if limit.isdecimal() and use.isdecimal():
                    # Cached files count as use, but give way to a process.
                    held = _numbers(folder / "memory.stat")
                    cached = sum(
                        held.get(f"{prefix}{age}_file", 0) for age in ("active", "inactive")
                    )
                    yield int(limit) - max(int(use) - cached, 0)


def _numbers(path: Path) -> dict[str, int]:
    """The numbers in a file that has a name and a number on each line."""
    return {name: int(number) for name, number in re.findall(r"(?m)^(\w+):?\s+(\d+)", _text(path))}


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
