"""Write the headline tables of docs/benchmarks.md, and its charts, from runs of `tensorsort bench --json`."""

import argparse
import os
import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from tensorsort_bench import chart
from tensorsort_bench.results import TITLES, Result, Target, figure, load
from tensorsort_bench.workloads import USUAL

ROOT = Path(__file__).resolve().parents[1]
HEADING = "## Results\n"
# The sections that the page shows, in this order, each with a pattern for the names of its rows.
HEADLINES = {
    "CPU argsort, one thread": "",
    "CPU sort, one thread": "",
    "CPU beside vqsort": r"\[1000000\]",
    "CUDA sort_with_indices, rows that fit a block": "",
    "CUDA sort_with_indices, long rows": "",
    "CUDA sort_keys and sort_pairs": r"\[(256M|1M|64M)\] u\d+( \+ u32)?$",
    "CUDA topk": r"(8|50|2048|65536) of",
    "CUDA sample": "",
    "CUDA serving": r"(?!temperature|top-p by|mixed|8 draws|penalize|indices).* rows?$",
    "CUDA median": "",
    "CUDA 16 quantiles": r"\[(256M|16M|4096, 4096|64, 1M)\] f32",
    "CUDA rank": "",
    "CPU median, one thread": "",
    "CPU rank, one thread": "",
    "CPU isin, one thread": "",
    "A count on the device": "",
    "Cost of a call": "",
    "Inside PyTorch": "",
    "Dask sort": "",
    "Dask median": "",
}


def ratio(target: Target, note: str = "") -> str:
    bound = f"≥ {target.at_least:g}" if target.at_least else f"≤ {target.at_most:g}" if target.at_most else ""
    notes = ", ".join(filter(None, (bound, note)))
    value = f"{target.value:.2f}x" if target.met else f"**{target.value:.2f}x**"
    return f"{value} ({notes})" if notes else value


def shown_times(result: Result) -> dict[str, float]:
    """Leave out the times of a shader's single kernels, and times that are named for their row's lengths."""
    count = 2 if result.section in TITLES.values() else None
    return {who: time for who, time in list(result.times.items())[:count] if not who.isdigit()}


def lengths_behind(curve: dict[int, float]) -> str:
    runs = [list(lengths) for trails, lengths in groupby(curve, lambda length: curve[length] < 1) if trails]
    return "; ".join(f"{run[0]:,}" + f" to {run[-1]:,}" * (len(run) > 1) for run in runs)


def worst_of_other_data(others: list[Result]) -> Iterator[tuple[str, str]]:
    found = [(target, other.distribution) for other in others for target in other.targets]
    for name in dict.fromkeys(target.name for target, _ in found):
        worst = max(
            (pair for pair in found if pair[0].name == name),
            key=lambda pair: -pair[0].value if pair[0].at_least else pair[0].value,
        )
        yield f"Other data, {name}", ratio(*worst)


def cells(workload: str, results: list[Result]) -> dict[str, str]:
    row = {"Work": workload}
    for result in results:
        if result.distribution == USUAL:
            row |= {who: figure(time) for who, time in shown_times(result).items()}
            for target in result.targets:
                name, _, note = target.name.partition(", ")
                row[f"Ratio, {name}"] = ratio(target, note)
            if result.curve:
                row["Lengths below 1x"] = lengths_behind(result.curve)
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


def tables(results: list[Result]) -> str:
    parts = []
    for section, unit in dict.fromkeys((result.section, result.unit) for result in results):
        rows = [result for result in results if (result.section, result.unit) == (section, unit)]
        parts += [f"### {section}" + f" ({unit})" * any(map(shown_times, rows)) + "\n", table(rows)]
    return "\n".join(parts)


def headlines(results: list[Result]) -> list[Result]:
    return [
        result
        for section, pattern in HEADLINES.items()
        for result in results
        if (result.section, result.distribution) == (section, USUAL) and re.match(pattern, result.workload)
    ]


def merged(runs: list[Path]) -> tuple[dict[str, str], list[Result]]:
    """A row of a later run replaces the same row of an earlier one."""
    machine, rows = {}, {}
    for own_machine, results in map(load, runs):
        machine |= own_machine
        rows |= {(result.section, result.workload, result.distribution): result for result in results}
    return machine, list(rows.values())


def source(run: Path, docs: Path) -> str:
    machine = "; ".join(f"{name}: {value}" for name, value in load(run)[0].items())
    return f"- [{run.name}]({os.path.relpath(run, docs)}): {machine}\n"


def write_page(runs: list[Path], docs: Path) -> None:
    machine, results = merged(runs)
    page = docs / "benchmarks.md"
    prose = page.read_text().partition(HEADING)[0].rstrip()
    sources = "".join(source(run, docs) for run in runs)
    page.write_text(f"{prose}\n\n{HEADING}\n{sources}\n{tables(headlines(results))}")

    charts = {"scoreboard.svg": chart.headline(results, machine)}
    # A chart of only the sweeps that have their points would replace a complete one.
    if all(result.curve for result in results if "sweep" in result.section):
        charts["sweep.svg"] = chart.sweep(results, machine)
    for name, drawn in charts.items():
        if drawn:
            with (docs / name).open("wb") as file:
                chart.save(drawn, file, "svg")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "runs", nargs="*", type=Path, metavar="FILE", help="oldest first (default: bench/results/*.json)"
    )
    parser.add_argument("--docs", type=Path, default=ROOT / "docs", metavar="FOLDER")
    parser.add_argument("--all", action="store_true", help="print every table instead, and write nothing")
    arguments = parser.parse_args()
    runs = arguments.runs or sorted(ROOT.glob("bench/results/*.json"))
    if arguments.all:
        print(tables(merged(runs)[1]), end="")
    else:
        write_page(runs, arguments.docs)


if __name__ == "__main__":
    main()
