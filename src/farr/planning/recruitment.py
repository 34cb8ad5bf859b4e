"""From the people who are enrolled to the information that they give."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from farr.core.errors import FarrError
from farr.core.messages import Option
from farr.planning.inputs import between, share, whole


def round_up(value: float) -> int:
    """90 / (1 - 0.1) is 100, even if floating point makes it a little more."""
    return math.ceil(value - 1e-7)


class Effective(NamedTuple):
    """As many independent people as would give the same information."""

    n: float  # in the first group
    ratio: float | None
    df: float  # of a t test on the people or, if there are clusters, on their means
    is_clustered: bool

    @property
    def variance(self) -> float:
        """Of a mean, or a difference of two, if each person's is 1."""
        return (1 + 1 / self.ratio if self.ratio else 1) / self.n

    @property
    def cluster_df(self) -> float:
        """For a large-sample test, which needs the t distribution only if there are clusters."""
        return self.df if self.is_clustered else math.inf


@dataclass(frozen=True)
class Recruitment:
    """`n` is always the number enrolled in the first group, and `clusters` are that group's.

    Clusters have a fixed size or a fixed number, and the other grows with `n`.
    """

    ratio: float | None = None  # of the second group to the first, if there are two
    dropout: float = 0.0
    icc: float | None = None
    cluster_size: int | None = None
    clusters: int | None = None

    @classmethod
    def checked(
        cls,
        n: int | None,
        dropout: float,
        ratio: float | None = None,
        icc: float | None = None,
        cluster_size: int | None = None,
        clusters: int | None = None,
    ) -> tuple[Self, int | None]:
        """With `n`, which the number and size of clusters also give."""
        n = None if n is None else whole("n", n, 2)
        ratio = None if ratio is None else between("ratio", ratio, 0.001, 1000)
        dropout = share("dropout", dropout, also=0) and between("dropout", dropout, 0, 0.99)
        if cluster_size is None and clusters is None:
            if icc is not None:
                raise FarrError(
                    Option("icc"),
                    " is for clusters. Give ",
                    Option("cluster_size"),
                    ", ",
                    Option("clusters"),
                    " or both.",
                )
            return cls(ratio, dropout), n
        if icc is None:
            raise FarrError(
                "Clusters need ", Option("icc"), ", the correlation of two people in one cluster."
            )
        icc = between("icc", icc, 0, 1) if icc != 0 else 0.0
        size = None if cluster_size is None else whole("cluster_size", cluster_size, 1)
        count = None if clusters is None else whole("clusters", clusters, 2)
        if size and count:
            if n not in (None, size * count):
                raise FarrError(
                    f"{count} clusters of {size} are {size * count} people, not {n}. Leave out ",
                    Option("n"),
                    ".",
                )
            n, count = size * count, None
        elif n and n % (step := size or count or 1):
            raise FarrError(
                f"{n} people do not divide into these clusters. The next that do are ",
                Option("n", step * math.ceil(n / step)),
                ".",
            )
        if count and ratio:
            ratio = max(2, round_up(count * ratio)) / count
        return cls(ratio, dropout, icc, size, count), n

    @property
    def shares(self) -> tuple[float, ...]:
        """Each group's size, for one person in the first."""
        return (1, self.ratio) if self.ratio else (1,)

    def per_cluster(self, n: float) -> float:
        return n / self.clusters if self.clusters else self.cluster_size or 1

    def design_effect(self, n: float) -> float:
        """Drop-out makes clusters smaller; it removes none."""
        return 1 + max(0, self.per_cluster(n) * (1 - self.dropout) - 1) * (self.icc or 0)

    def effective(self, n: float) -> Effective:
        analysed, is_clustered = n * (1 - self.dropout), self.icc is not None
        units = min(analysed, n / self.per_cluster(n))
        df = units * (1 + self.ratio) - 2 if self.ratio else units - 1
        return Effective(analysed / self.design_effect(n), self.ratio, df, is_clustered)

    def smallest(self, people: int) -> float:
        """The `n` that leaves each group so many people, and two clusters."""
        in_each = max(people / (1 - self.dropout), 2 * (self.cluster_size or 0))
        return max(in_each / min(self.shares), (self.clusters or 0) / (1 - self.dropout))

    def rounded(self, n: float) -> tuple[int, ...]:
        """Each group in whole people and whole clusters, rounded up."""
        if self.clusters:
            first = self.clusters * round_up(n / self.clusters)
            return tuple(round(first * part) for part in self.shares)
        step = self.cluster_size or 1
        return tuple(step * round_up(round_up(n / step) * part) for part in self.shares)

    def with_groups(self, groups: tuple[int, ...]) -> Self:
        """With the ratio that rounding left."""
        return replace(self, ratio=groups[1] / groups[0]) if groups[1:] else self


@dataclass(frozen=True, repr=False)
class Sizes:
    recruitment: Recruitment
    size: float  # the `n` at which the power is taken; with events alone, the first group's share
    groups: tuple[int, ...]  # the people to enrol; none, if only events are counted
    analysed: tuple[int, ...]  # the people who must be left, if drop-out was added to them
    n_exact: float | None
    events: int | None
    events_exact: float | None

    @property
    def n(self) -> int | None:
        """The people to enrol in the first or only group, rounded up."""
        return self.groups[0] if self.groups else None

    @property
    def n2(self) -> int | None:
        return self.groups[1] if self.groups[1:] else None

    @property
    def total(self) -> int | None:
        return sum(self.groups) or None

    @property
    def cluster_size(self) -> int | None:
        is_clustered = self.recruitment.icc is not None
        return round(self.recruitment.per_cluster(self.groups[0])) if is_clustered else None

    @property
    def clusters(self) -> tuple[int, ...]:
        """In each group."""
        return tuple(n // size for n in self.groups) if (size := self.cluster_size) else ()

    @property
    def design_effect(self) -> float:
        return self.recruitment.design_effect(self.size)
