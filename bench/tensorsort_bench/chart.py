"""Draws the headline rows of a run, or its sweep of lengths."""

from typing import IO

import matplotlib as mpl
from matplotlib.figure import Figure

from tensorsort_bench.results import OURS, Result, figure
from tensorsort_bench.workloads import USUAL

_COLOURS = {OURS: "#0b62d6", "NumPy": "#e69f00", "PyTorch": "#8a8f98", "CUB": "#009e73"}
_ROW_PEERS = {"CUB": "CUB segmented", "PyTorch": "PyTorch (stable)"}
_PANELS = [
    ("CPU argsort, one thread", "cpu", {"NumPy": "NumPy (unstable)", "PyTorch stable": "PyTorch (stable)"}),
    ("CUDA sort_with_indices, rows that fit a block", "cuda", _ROW_PEERS),
    ("CUDA sort_with_indices, long rows", "cuda", _ROW_PEERS),
    ("CUDA sort_keys and sort_pairs", "cuda", {"CUB": "CUB radix sort"}),
]
_COLUMNS, _SWEEP_COLUMNS = 2, 4


def headline(results: list[Result], machine: dict[str, str]) -> Figure | None:
    usual = [result for result in results if result.distribution == USUAL and OURS in result.times]
    panels = []
    for section, device, peers in _PANELS:
        if rows := [result for result in usual if result.section == section]:
            panels.append((f"{section}\n{machine[device]}", rows, {OURS: OURS, **peers}))
    if not panels:
        return None

    across, down = min(len(panels), _COLUMNS), -(-len(panels) // _COLUMNS)
    chart = Figure(figsize=(6 * across, 5.4 * down), layout="constrained")
    for number, (title, rows, contenders) in enumerate(panels, 1):
        axes = chart.add_subplot(down, across, number)
        for slot, (who, label) in enumerate(contenders.items()):
            places = [place for place, row in enumerate(rows) if who in row.times]
            times = [rows[place].times[who] for place in places]
            lengths = [
                rows[place].times[who] / max(rows[place].times.get(w, 0) for w in contenders)
                for place in places
            ]
            offsets = [place + (slot - 1) * 0.28 for place in places]
            bars = axes.barh(offsets, lengths, 0.28, label=label, color=_COLOURS[who.split()[0]])
            axes.bar_label(bars, [figure(time) for time in times], padding=2, fontsize=7)
        axes.set_yticks(range(len(rows)), [row.workload for row in rows], fontsize=8)
        axes.set(xlim=(0, 1.1), ylim=(len(rows) - 0.5, -0.5), xticks=[])
        axes.set_xlabel(f"{rows[0].unit}, each row to its own scale; shorter is better", fontsize=8)
        axes.set_title(title, fontsize=10)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
        axes.legend(loc="upper center", bbox_to_anchor=(0.45, -0.05), ncols=3, frameon=False, fontsize=8)
    return chart


def sweep(results: list[Result], machine: dict[str, str]) -> Figure | None:
    panels: dict[str, list[Result]] = {}
    devices = {}
    for result in results:
        if result.curve:
            device = result.section.split()[0]
            devices[device] = machine[device.lower()]
            panels.setdefault(f"{device} {result.workload.split()[0]}", []).append(result)
    if not panels:
        return None
    across = min(len(panels), _SWEEP_COLUMNS)
    down = -(-len(panels) // across)
    chart = Figure(figsize=(3.2 * across, 2.4 * down + 0.4), layout="constrained")
    chart.suptitle(f"Our speed over the best peer, by length\n{'; '.join(devices.values())}", fontsize=10)
    for number, (operation, series) in enumerate(panels.items(), 1):
        axes = chart.add_subplot(down, across, number)
        axes.axhspan(0.25, 1, color="#f3dcdc", linewidth=0)
        for result in series:
            axes.plot(*zip(*result.curve.items(), strict=True), label=result.workload.split()[1], linewidth=1)
        axes.set_xscale("log", base=2)
        axes.set_yscale("log", base=2)
        axes.set_xticks([2**power for power in range(0, 25, 6)], ["1", "64", "4K", "256K", "16M"], fontsize=8)
        axes.set_yticks([0.25, 1, 4, 16, 64], ["0.25x", "1x", "4x", "16x", "64x"], fontsize=8)
        axes.set_ylim(bottom=0.25)
        axes.set_title(operation, fontsize=9)
        axes.legend(ncols=4, frameon=False, fontsize=7, loc="lower center", columnspacing=0.8, handlelength=1)
    return chart


def save(chart: Figure, file: IO[bytes], image_format: str) -> None:
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": OURS}):
        chart.savefig(file, format=image_format, metadata={"Date": None} if image_format == "svg" else None)


def draw(results: list[Result], machine: dict[str, str], file: IO[bytes], image_format: str) -> None:
    chart = headline(results, machine) or sweep(results, machine)
    if chart is None:
        raise ValueError(
            "the chart needs rows of the sections cpu, cpu-sweep, cuda, cuda-long, cuda-arrays or cuda-sweep"
        )
    save(chart, file, image_format)
