"""Repeats rounds, in each of which every engine has a turn, until the ratios of their times are steady.

A slow spell of the machine hits all the turns of a round, so the ratios hold where the times do not.
"""

import math
import statistics
import time
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

MAX_SPREAD, CONFIDENCE = 0.05, 0.9
MIN_ROUNDS = 6
# A row is given up after either.
MAX_ROUNDS, MAX_SECONDS = 240, 120


class Ratio(NamedTuple):
    value: float
    spread: float  # half the width of its confidence interval, as a share of it

    @property
    def is_steady(self) -> bool:
        return self.spread <= MAX_SPREAD

    def __str__(self) -> str:
        return f"{self.value:.2f} ±{max(self.spread, 0.01):.0%}"


class Result(NamedTuple):
    time: float  # the median
    ratio: Ratio  # to the first engine's time


def median_of(ratios: Sequence[float]) -> Ratio:
    """The interval comes from the sign test, which assumes nothing about the noise."""
    count, ordered, median = len(ratios), sorted(ratios), statistics.median(ratios)
    tails = accumulate(math.comb(count, below) / 2**count for below in range(count))
    rank = sum(2 * tail <= 1 - CONFIDENCE for tail in tails)
    return Ratio(median, (ordered[-rank] - ordered[rank - 1]) / 2 / median if rank else math.inf)


def settle(rounds: Iterable[Sequence[float]], least: int) -> list[Result]:
    """Takes at least so many of the rounds. Each has a time for each engine."""
    seen: list[Sequence[float]] = []
    results, end = [], time.monotonic() + MAX_SECONDS
    for times in rounds:
        seen.append(times)
        lanes = list(zip(*seen, strict=True))
        ratios = ([own / first for own, first in zip(lane, lanes[0], strict=True)] for lane in lanes)
        results = list(map(Result, map(statistics.median, lanes), map(median_of, ratios)))
        is_given_up = len(seen) >= MAX_ROUNDS or time.monotonic() > end
        if len(seen) >= least and (is_given_up or all(result.ratio.is_steady for result in results)):
            break
    return results
