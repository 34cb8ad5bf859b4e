"""What a job is, and what comes of running it."""

from dataclasses import dataclass, field
from typing import Literal

# Whose interpreter: Farr's own, the Python peers', or R.
Runtime = Literal["farr", "python", "r"]
# An estimate, with its standard error if it has one.
Figure = tuple[float, float | None]
Answer = dict[str, Figure]


@dataclass(frozen=True)
class Call:
    """A function in adapters/, timed inside a process that has already loaded the data."""

    label: str
    runtime: Runtime
    adapter: str
    options: dict = field(default_factory=dict)  # added to the job's spec
    rated: bool = True  # false for work that the peers do not do, such as reading the file
    yardstick: bool = False  # other work, with no answer to check, to measure the first's cost in


@dataclass(frozen=True)
class Command:
    """A whole process. With `--format csv` added, it prints term, estimate and std_error."""

    label: str
    runtime: Runtime
    arguments: list[str]  # "{csv}" and "{parquet}" stand for the workload's files
    rated: bool = True
    yardstick: bool = False


Contender = Call | Command


@dataclass(frozen=True)
class Job:
    about: str
    workload: str  # a name in workloads.py
    contenders: list[Contender]
    slow: list[Contender] = field(default_factory=list)  # only with --all
    method: str = ""  # the function to use in each adapter
    spec: dict = field(default_factory=dict)  # what it is told: texts, numbers or lists of them
    rows: int | None = None  # a size of its own, whatever --rows says
    rows_divisor: int = 1  # for a job on a part of --rows
    calls: int = 1  # in one timed run
    tolerance: float = 1e-5  # as a share of the standard error, or of a figure that has none


@dataclass
class Result:
    contender: Contender
    times: list[float] = field(default_factory=list)
    megabytes: float | None = None  # a command's whole peak, or a call's beyond its data
    answer: Answer = field(default_factory=dict)
    agreement: str = ""
    skipped: str = ""
    failure: str = ""

    @property
    def seconds(self) -> float:
        return min(self.times)
