"""What the peers share. A peer sets itself up once, and then takes a measurement for each line that it reads."""

import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

Step = Callable[[], object]


def resident(field: str) -> int:
    """Return one of Linux's counts of this process's memory, in bytes."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) << 10 for line in lines if line.startswith(field))


def seconds_per_step(step: Step, wait: Step, burst: int) -> float:
    """Time as Pith's benchmark does: a warm-up, and then the median of at least five samples and one second."""

    def sample() -> float:
        began = time.perf_counter()
        for _ in range(burst):
            step()
        wait()
        return (time.perf_counter() - began) / burst

    began = time.perf_counter()
    while time.perf_counter() - began < 0.1:
        sample()
    samples: list[float] = []
    while len(samples) < 5 or sum(samples) * burst < 1:
        samples.append(sample())
    return statistics.median(samples)


def serve(batch: int, step: Step, memory: Callable[[], int], wait: Step = lambda: None, burst: int = 1) -> None:
    for _ in range(3):
        step()
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak that compiling or quantizing left
    print("ready", flush=True)
    for _ in sys.stdin:
        print("measured", batch / seconds_per_step(step, wait, burst), memory(), flush=True)
