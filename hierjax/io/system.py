"""How much more memory this process may take, by the machine's limits or the user's word."""

import contextlib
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


def free_bytes(root: Path = Path("/")) -> int | None:
    """The least that any limit leaves, or None if the system tells of none."""
    left = [*_physical(root), *_in_cgroups(root), *_address_space(root)]
    return max(min(left), 0) if left else None


def _physical(root: Path) -> Iterator[int]:
    if (kibibytes := _numbers(root / "proc/meminfo").get("MemAvailable")) is not None:
        yield 1024 * kibibytes
        return
    # Elsewhere the count of free pages leaves out caches, so all pages are the safer figure.
    with contextlib.suppress(AttributeError, ValueError, OSError):
        if (pages := os.sysconf("SC_PHYS_PAGES")) > 0:
            yield pages * os.sysconf("SC_PAGE_SIZE")


def _in_cgroups(root: Path) -> Iterator[int]:
    """For the process's group and each one above it. A container may see only the top one."""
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


def _address_space(root: Path) -> Iterator[int]:
    try:
        import resource
    except ImportError:  # as on Windows
        return
    if (limit := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        yield limit - 1024 * _numbers(root / "proc/self/status").get("VmSize", 0)


def _numbers(path: Path) -> dict[str, int]:
    """From a file with a name and a number on each line."""
    return {name: int(number) for name, number in re.findall(r"(?m)^(\w+):?\s+(\d+)", _text(path))}


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
