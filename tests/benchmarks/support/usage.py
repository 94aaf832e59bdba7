"""The CPU time and memory of a crawl's processes, grouped by their role in the crawl."""

import threading
import time
from collections import Counter
from contextlib import suppress

import psutil

_ROLES_BY_TITLE = {"ray::fetch": "tasks", "ray::Shard": "shards", "ray::SeenSet": "dedup"}
_SAMPLE_SECONDS = 2


class Usage:
    """Samples a process and its descendants on a thread, until the process ends.

    Memory is the proportional set size in bytes, so shared pages count once. `peak` is the largest total, `at_peak`
    divides it by role, and `history` holds a (monotonic time, total) pair for each sample. `by_role` holds the same
    samples, each divided by role.
    """

    def __init__(self, pid):
        self._root, self._cpu, self._roles = psutil.Process(pid), {}, {pid: "driver"}
        self.peak, self.at_peak, self.history, self.by_role = 0, Counter(), [], []
        threading.Thread(target=self._watch, daemon=True).start()

    def cpu(self):
        """Return the CPU seconds of each role, as of each process's last sample."""
        seconds = Counter()
        for pid, used in list(self._cpu.items()):
            seconds[self._roles.get(pid, "ray")] += used
        return seconds

    def _watch(self):
        with suppress(psutil.NoSuchProcess):
            while True:
                memory = Counter()
                for process in [self._root, *self._root.children(recursive=True)]:
                    with suppress(psutil.Error):
                        self._sample(process)
                        memory[self._roles.get(process.pid, "ray")] += process.memory_full_info().pss
                self.history.append((time.monotonic(), memory.total()))
                self.by_role.append((time.monotonic(), memory))
                if memory.total() > self.peak:
                    self.peak, self.at_peak = memory.total(), memory
                time.sleep(_SAMPLE_SECONDS)

    def _sample(self, process):
        self._cpu[process.pid] = cpu_seconds(process)
        title = " ".join(process.cmdline())
        for start, role in _ROLES_BY_TITLE.items():
            if title.startswith(start):
                self._roles[process.pid] = role
        if "chrom" in process.name() or self._roles.get(process.ppid()) == "browsers":
            self._roles[process.pid] = "browsers"


def cpu_seconds(process):
    times = process.cpu_times()
    return times.user + times.system
