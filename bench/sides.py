"""The sides of a benchmark's row: Pith in one of its settings, or a peer."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
PITH = HERE.parent / "bin" / "pith"

# Without these, glibc gives PyTorch's buffers back to the kernel after every step, which costs it up to a quarter.
TUNED_MALLOC = {"MALLOC_TRIM_THRESHOLD_": str(4 << 30), "MALLOC_MMAP_MAX_": "0"}


@dataclass(frozen=True)
class Measurement:
    images_per_s: float
    memory: int


Measure = Callable[[], Measurement]


@dataclass(frozen=True)
class Setting:
    workspace: Path
    device: str
    threads: int
    model: str
    batch: int


def parse(line: str) -> Measurement:
    _, rate, memory = line.split()
    return Measurement(float(rate), int(memory))


def run_pith(s: Setting, threads: int, cache: str | None = None, **values: str) -> tuple[str, int]:
    """Run the notebook, and return what it printed and the peak memory of its largest process."""
    values |= {"model": s.model, "batch": str(s.batch)}
    command = [str(PITH), "run", "speed.pith.md", "--fresh", f"--device={s.device}", f"--threads={threads}"]
    command += [f"--set={name}={value}" for name, value in values.items()]
    environment = os.environ | ({"XDG_CACHE_HOME": cache} if cache else {})
    watched = [sys.executable, "-IS", str(HERE / "peak.py"), *command]
    done = subprocess.run(watched, cwd=s.workspace, capture_output=True, text=True, env=environment, check=False)
    if done.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    printed, _, peak = done.stdout.rstrip().rpartition("\n")
    return printed, int(peak)


@dataclass(frozen=True)
class Pith:
    name: str
    work: str
    form: str = "float"
    precision: str = "auto"
    threads: int | None = None

    @contextmanager
    def start(self, s: Setting) -> Iterator[Measure]:
        threads = self.threads or s.threads
        if not (s.workspace / f"{s.model}-{self.form}.safetensors").exists():
            run_pith(s, threads, work="prepare", form=self.form)
        _, idle = run_pith(s, threads, work="idle")

        def measure() -> Measurement:
            printed, peak = run_pith(s, threads, work=self.work, form=self.form, precision=self.precision)
            m = parse(printed)
            return Measurement(m.images_per_s, peak - idle) if s.device == "cpu" else m

        yield measure


@dataclass(frozen=True)
class Peer:
    name: str
    work: str  # train or infer for PyTorch, and onnx for ONNX Runtime
    mode: str

    @contextmanager
    def start(self, s: Setting) -> Iterator[Measure]:
        if self.work == "onnx":
            arguments = [str(HERE / "ort_peer.py"), f"{s.model}.onnx", str(s.batch)]
        else:
            arguments = [str(HERE / "torch_peer.py"), s.device, s.model, str(s.batch), self.work]
        command = [sys.executable, *arguments, self.mode, f"--threads={s.threads}"]
        pipe, environment = subprocess.PIPE, os.environ | TUNED_MALLOC
        with subprocess.Popen(command, cwd=s.workspace, stdin=pipe, stdout=pipe, text=True, env=environment) as child:

            def answer() -> str:
                """Wait for a line, and then stop the peer, whose idle threads might spin in the others' time."""
                assert child.stdout
                line: str = child.stdout.readline() or sys.exit(f"{' '.join(command)} failed")
                child.send_signal(signal.SIGSTOP)
                return line

            def measure() -> Measurement:
                child.send_signal(signal.SIGCONT)
                print(file=child.stdin, flush=True)
                return parse(answer())

            try:
                answer()
                yield measure
            finally:
                child.kill()


def seconds_to_first_step(s: Setting) -> float:
    """Time a training of one step with nothing cached, less the time to start Pith and read the model."""

    def timed(work: str) -> float:
        with tempfile.TemporaryDirectory() as cache:
            began = time.perf_counter()
            run_pith(s, s.threads, cache, work=work)
            return time.perf_counter() - began

    run_pith(s, s.threads, work="prepare")
    return timed("first-step") - timed("load")
