"""Random draws that repeat R's (3.6 and later), so that one seed gives one sample in both."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from farr.core.arguments import checked, with_checked_methods
from farr.core.errors import FarrError, check_choice, check_whole
from farr.core.messages import Function, Option
from farr.data import memory
from farr.data.columns import Array, Floats
from farr.data.origin import RandomSample
from farr.data.reading import open_source, read
from farr.data.sources import Data, Source, Wrapper
from farr.data.table import Loaded

MAX_SEED = 2**31 - 1
MAX_POPULATION = 4_500_000_000_000_000
MAX_DRAWS = 100_000_000
# Above this, R draws up to half of a population by skipping repeats, which is another stream.
SHUFFLE_LIMIT = 10_000_000
BATCH = 1 << 15
# R fills the generator by repeating word = 69069 word + 1, which is these in closed form.
_POWERS = np.cumprod(np.full(51 + 624, 69069, np.uint32), dtype=np.uint32)
_OFFSETS = np.cumsum(_POWERS, dtype=np.uint32) - _POWERS + np.uint32(1)


@with_checked_methods
class Random:
    """The stream of R's `set.seed(seed)`. Any mix of calls gives what the same calls give in R.

    >>> rng = farr.Random(1)
    >>> rng.sample(10, 3)
    array([9, 4, 7])
    >>> rng.rnorm(2)
    array([1.32979926, 1.27242932])
    """

    @checked
    def __init__(self, seed: int) -> None:
        start = check_whole("The seed", seed, -MAX_SEED, MAX_SEED) % 2**32
        key = _POWERS[51:] * np.uint32(start) + _OFFSETS[51:]  # R discards the first 51
        self._twister = np.random.MT19937(0)
        self._twister.state = {"bit_generator": "MT19937", "state": {"key": key, "pos": 624}}

    def sample(self, population: Any, k: int | None = None, replace: bool = False) -> Any:
        """Draw `k` members, or shuffle them all. Agrees with R's `sample(population, k, replace)`.

        A number n stands for 1 to n. A number, a range or an array gives an array, a Series gives
        a Series, and any other sequence a list. Unlike in R, [5] is a population of one.

        >>> farr.Random(1).sample(["a", "b", "c"])
        ['a', 'b', 'c']
        """
        if isinstance(population, int | float | np.number):
            population = range(1, check_whole("The population", population, 0, MAX_POPULATION) + 1)
        if isinstance(population, range):
            start, stop, step = population.start, population.stop, population.step
            if max(abs(start), abs(stop), abs(step)) >= 2**62:
                raise FarrError("The numbers of this range are too large. Keep them below 2**62.")
            return start + step * self._positions(len(population), k, replace)
        if isinstance(population, pl.Series) or (
            isinstance(population, np.ndarray) and population.ndim
        ):
            return population[self._positions(len(population), k, replace)]
        if memory.is_from("pandas", population, "Series", "Index"):
            return population.take(self._positions(len(population), k, replace))
        if isinstance(population, Sequence) and not isinstance(population, str | bytes):
            return [population[i] for i in self._positions(len(population), k, replace).tolist()]
        raise FarrError(
            "The population must be a number, a range, a list, an array or a Series, not "
            f"{type(population).__name__}. For the rows of a table, use ",
            Function("sample"),
            ".",
        )

    def rnorm(self, n: int, mean: Any = 0, sd: Any = 1) -> Floats:
        """Normal draws. Agrees with R's `rnorm`. `mean` and `sd` are one number or `n`.

        >>> farr.Random(1).rnorm(2, 120, 10)
        array([113.73546189, 121.83643324])
        """
        from scipy.special import ndtri

        centre, spread = _per_draw(n, mean=mean, sd=sd)
        if (spread < 0).any():
            raise FarrError("sd cannot be negative.")
        varies = spread > 0  # R draws nothing for a constant
        # One uniform has too few digits for the tails, so two are joined.
        coarse, fine = self._uniforms(2 * int(varies.sum())).reshape(-1, 2).T
        return _placed(ndtri((np.floor(coarse * 2**27) + fine) / 2**27), varies, centre, spread)

    def runif(self, n: int, min: Any = 0, max: Any = 1) -> Floats:
        """Uniform draws. Agrees with R's `runif`. `min` and `max` are one number or `n`.

        >>> farr.Random(1).runif(2)
        array([0.26550866, 0.3721239 ])
        """
        low, high = _per_draw(n, min=min, max=max)
        if (high < low).any():
            raise FarrError("min cannot be greater than max.")
        varies = high > low
        return _placed(self._uniforms(int(varies.sum())), varies, low, high - low)

    def _uniforms(self, count: int) -> Floats:
        # R never gives exactly 0.
        uniforms = self._twister.random_raw(count).astype(np.float64) * 2.0**-32
        return np.maximum(uniforms, 0.5 / (2**32 - 1))

    def _positions(self, size: int, k: int | None, replace: bool) -> Array:
        check_choice("replace", replace, (True, False))
        check_whole("The size of the population", size, 0, MAX_POPULATION)
        k = check_whole("The size of the sample", size if k is None else k, 0, MAX_DRAWS)
        if k and not size:
            raise FarrError("There is nothing to sample from: the population is empty.")
        if replace or not k:
            return self._below(size, k)
        if k > size:
            raise FarrError(
                f"A sample of {k:,} cannot be drawn from {size:,} without replacement. "
                "Ask for fewer, or allow repeats with ",
                Option("replace", True),
                ".",
            )
        if size > SHUFFLE_LIMIT and k <= size / 2:
            return self._skipping_repeats(size, k)
        return _follow_moves(self._below(size, k, shrinking=True), size)

    def _candidates(self, bits: int, count: int) -> Array:
        """Numbers of `bits` bits, each joined from the upper halves of several words."""
        halves = self._twister.random_raw(count * (bits // 16 + 1)).reshape(count, -1) >> 16
        joined: Array = halves[:, 0]
        for half in halves.T[1:]:
            joined = joined << 16 | half
        return np.asarray(joined & (2**bits - 1), np.int64)

    def _below(self, bound: int, count: int, shrinking: bool = False) -> Array:
        """Draws below `bound`, by rejection. If `shrinking`, the bound falls by 1 with each.

        A batch never has more candidates than are still wanted, so none is taken from later calls.
        """
        draws, done = np.empty(count, np.int64), 0
        while done < count:
            bits = math.ceil(math.log2(bound))
            with_these_bits = bound - 2**bits // 2 if shrinking else count
            candidates = self._candidates(bits, min(count - done, with_these_bits, BATCH))
            accepted = candidates < bound
            # Whether a candidate is accepted depends only on earlier ones, so this converges.
            while shrinking:
                revised = candidates < bound - (accepted.cumsum() - accepted)
                if np.array_equal(revised, accepted):
                    break
                accepted = revised
            kept = candidates[accepted]
            draws[done : done + len(kept)] = kept
            done += len(kept)
            bound -= len(kept) * shrinking
        return draws

    def _skipping_repeats(self, size: int, k: int) -> Array:
        parts = []
        seen = np.array([size])  # sorted, and ended by a number above every draw
        while wanted := k + 1 - len(seen):
            fresh = pl.Series(self._below(size, wanted)).unique(maintain_order=True).to_numpy()
            parts.append(fresh[seen[seen.searchsorted(fresh)] != fresh])
            ordered = np.sort(parts[-1])
            seen = np.insert(seen, seen.searchsorted(ordered), ordered)
        return np.concatenate(parts)


def _follow_moves(positions: Array, size: int) -> Array:
    """What each draw finds at its position, when every draw refills that from the last one left."""
    count = len(positions)
    steps = np.arange(count)
    by_position, step = np.divmod(np.sort(positions * count + steps), count)
    again = by_position[1:] == by_position[:-1]
    # Step i moves the member that began at size - 1 - i, unless an earlier step refilled that.
    refills = np.append(~again, True) & (by_position >= size - count)
    origin = steps.copy()
    origin[size - 1 - by_position[refills]] = step[refills]
    while not np.array_equal(earlier := origin[origin], origin):
        origin = earlier
    found = positions.copy()
    found[step[1:][again]] = size - 1 - origin[step[:-1][again]]
    return found


def _per_draw(n: int, **parameters: Any) -> list[Floats]:
    n = check_whole("The number of draws", n, 0, MAX_DRAWS)
    columns = []
    for name, given in parameters.items():
        try:
            values = np.asarray(given).astype(np.float64, casting="same_kind")
            columns.append(np.broadcast_to(values, n))
        except (TypeError, ValueError):
            values = np.array(np.nan)
        if not (np.abs(values) <= 1e300).all():  # larger ones could overflow
            raise FarrError(f"{name} must be a finite number, or one for each of the {n:,} draws.")
    return columns


def _placed(draws: Floats, varies: Array, origin: Floats, scale: Floats) -> Floats:
    standard = np.zeros(len(varies))
    standard[varies] = draws
    return origin + scale * standard


class SampledSource(Wrapper):
    """The rows of a source that `sample` picks, with only the columns that are asked for read."""

    keeps_rows = can_stream = False

    def __init__(self, source: Source, n: int, seed: int, replace: bool = False) -> None:
        self.source, self.steps = source, (RandomSample(n, seed, replace),)
        self._n, self._random, self._replace = n, Random(seed), replace
        self._rows: Array | None = None  # drawn at the first load, which tells the height

    def load(self, names: Sequence[str]) -> Sequence[Loaded]:
        return [self._take(column) for column in self.source.load(names)]

    def _take(self, column: Loaded) -> Loaded:
        if self._rows is None:
            size = check_whole("The number of rows", self._n, 0, MAX_DRAWS)
            self._rows = self._random.sample(range(len(column)), size, self._replace)
        assert self._rows is not None
        return column[self._rows]


def sampled(data: Data, n: int, seed: int) -> Source:
    return SampledSource(open_source(data), n, seed)


def sample(data: Data, n: int, seed: int, replace: bool = False) -> pl.DataFrame:
    """Draw `n` rows. Agrees with R's `set.seed(seed); d[sample(nrow(d), n, replace), ]`.

    >>> list(farr.sample({"id": range(1, 11)}, 3, seed=1)["id"])
    [9, 4, 7]
    """
    return read(SampledSource(open_source(data), n, seed, replace))
