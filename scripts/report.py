"""Put a run of `tensorsort bench --json FILE` in the manual: report.py FILE [the docs folder].

It draws both charts, and replaces all that follows the heading "Results" in benchmarks.md.
"""

import sys
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from tensorsort.bench import chart
from tensorsort.bench.results import TITLES, Result, Target, figure, load, summary
from tensorsort.bench.workloads import USUAL

HEADING = "## Results\n"
CHARTS = {"scoreboard.svg": chart.headline, "sweep.svg": chart.sweep}


def ratio(target: Target, note: str = "") -> str:
    bound = f"≥ {target.at_least:g}" if target.at_least else f"≤ {target.at_most:g}" if target.at_most else ""
    notes = ", ".join(filter(None, (bound, note)))
    value = f"{target.value:.2f}x" if target.met else f"**{target.value:.2f}x**"
    return f"{value} ({notes})" if notes else value


def shown_times(result: Result) -> dict[str, float]:
    """Leave out a shader's profile, and times named for their row's own lengths."""
    count = 2 if result.section in TITLES.values() else None
    return {who: time for who, time in list(result.times.items())[:count] if not who.isdigit()}


def dips(curve: dict[int, float]) -> str:
    runs = [list(lengths) for trails, lengths in groupby(curve, lambda length: curve[length] < 1) if trails]
    return "; ".join(f"{run[0]:,}" + f" to {run[-1]:,}" * (len(run) > 1) for run in runs)


def worst_of_other_data(others: list[Result]) -> Iterator[tuple[str, str]]:
    for targets in zip(*(other.targets for other in others), strict=True):
        values = [target.value for target in targets]
        worst = values.index(min(values) if targets[0].at_least else max(values))
        yield f"Other data, {targets[0].name}", ratio(targets[worst], others[worst].distribution)


def cells(workload: str, results: list[Result]) -> dict[str, str]:
    row = {"Work": workload}
    for result in results:
        if result.distribution == USUAL:
            row |= {who: figure(time) for who, time in shown_times(result).items()}
            for target in result.targets:
                name, _, note = target.name.partition(", ")
                row[f"Ratio, {name}"] = ratio(target, note)
            if result.curve:
                row["Lengths below 1x"] = dips(result.curve)
    return row | dict(worst_of_other_data([result for result in results if result.distribution != USUAL]))


def table(results: list[Result]) -> str:
    workloads = dict.fromkeys(result.workload for result in results)
    rows = [cells(name, [result for result in results if result.workload == name]) for name in workloads]
    columns = sorted(
        dict.fromkeys(column for row in rows for column in row),
        key=lambda column: column.startswith(("Ratio", "Lengths")) + 2 * column.startswith("Other"),
    )
    lines = [columns, ["---", *["---:"] * (len(columns) - 1)]]
    lines += [[row.get(column, "") for column in columns] for row in rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def page(machine: dict[str, str], results: list[Result]) -> str:
    parts = [
        HEADING,
        "".join(f"- {name}: {value}\n" for name, value in machine.items()),
        f"{summary(results)}.\n",
    ]
    for section, unit in dict.fromkeys((result.section, result.unit) for result in results):
        rows = [result for result in results if (result.section, result.unit) == (section, unit)]
        parts += [f"### {section}" + f" ({unit})" * any(map(shown_times, rows)) + "\n", table(rows)]
    return "\n".join(parts)


def main(run: Path, docs: Path) -> None:
    machine, results = load(run)
    benchmarks = docs / "benchmarks.md"
    prose = benchmarks.read_text().partition(HEADING)[0].rstrip()
    benchmarks.write_text(f"{prose}\n\n{page(machine, results)}")
    for name, draw in CHARTS.items():
        if drawn := draw(results, machine):
            with (docs / name).open("wb") as file:
                chart.save(drawn, file, "svg")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]) if sys.argv[2:] else Path(__file__).parents[1] / "docs")
