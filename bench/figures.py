"""Medians, spreads, verdicts, and the Markdown that shows them."""

import math
from collections.abc import Sequence
from statistics import median


def digits(value: float) -> str:
    """Three significant digits, or more before the point."""
    places = 2 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:,.{min(max(places, 0), 3)}f}"


def spread(values: Sequence[float], unit: str = "") -> str:
    """The median, then the least and the most."""
    middle = digits(median(values)) + (unit if unit in ("", "%") else f" {unit}")
    if min(values) == max(values):
        return middle
    return f"{middle} ({digits(min(values))} to {digits(max(values))})"


def median_interval(values: Sequence[float]) -> tuple[float, float]:
    """The 95% confidence interval of the median, by ranks; the whole range for few values."""
    ordered = sorted(values)
    count = len(ordered)
    rank = 0
    while sum(math.comb(count, k) for k in range(rank + 2)) <= 0.025 * 2**count:
        rank += 1
    return ordered[rank], ordered[count - 1 - rank]


def table(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [heads, ["---"] * len(heads), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


class Results:
    """One table of targets, and tables of detail after it."""

    def __init__(self) -> None:
        self.targets: list[list[str]] = []
        self.details: list[str] = []
        self.all_hold = True

    def target(self, measure: str, ours: str, beside: str, target: str, holds: bool | None) -> None:
        """`holds` is None where the noise is too large to tell."""
        verdict = {True: "yes", False: "**no**", None: "within noise"}[holds]
        self.targets.append([measure, ours, beside, target, verdict])
        self.all_hold &= holds is not False

    def at_most(
        self, measure: str, ours: Sequence[float], unit: str, limit: float, beside: str = ""
    ) -> None:
        bound = f"≤ {limit:g}{'' if unit == '%' else ' '}{unit}"
        self.target(measure, spread(ours, unit), beside, bound, median(ours) <= limit)

    def ratio(
        self,
        measure: str,
        ours: Sequence[float],
        unit: str,
        peer: tuple[str, Sequence[float]],
        limit: float,
    ) -> None:
        """Holds if our median is at most `limit` times the peer's."""
        name, theirs = peer
        ratio = median(ours) / median(theirs)
        self.target(
            measure,
            f"{spread(ours, unit)}: **{ratio:.2f} ×**",
            f"{name}: {spread(theirs, unit)}",
            f"≤ {limit:g} ×",
            0 < ratio <= limit,
        )

    def detail(self, title: str, heads: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        self.details.append(f"### {title}\n\n{table(heads, rows)}")

    def failure(self, row: str, error: Exception) -> None:
        cause = " ".join(f"{type(error).__name__}: {error}".split()).replace("|", "/")
        self.target(f"`{row}`", f"not measured: {cause[:300]}", "", "", False)

    def markdown(self) -> str:
        heads = ["measure", "stackwatch", "beside it", "target", "holds"]
        targets = [f"### Targets\n\n{table(heads, self.targets)}"] if self.targets else []
        return "\n".join(targets + self.details)
