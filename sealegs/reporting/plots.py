"""The report's charts, as SVG."""

import base64
import io
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, NullLocator, PercentFormatter

from curriculum.base import QUARTILES
from curriculum.space import Array, Parameter, Ranges
from sealegs.run_folder import write_whole
from sealegs.scores import Scores
from sim.calibration.fit import Comparison

History = Sequence[dict[str, float]]
WIDTH = 8.4
"""Inches."""


def success(results: Sequence[Scores]) -> str:
    figure, (axes,) = _figure(1, 1, 3.4)
    scored = all(share is not None for scores in results for share in scores.success)
    for index, scores in enumerate(results):
        y = np.array(scores.success if scored else scores.returns, float)
        x = np.arange(1, len(y) + 1) + 0.15 * (index - (len(results) - 1) / 2) / len(results)
        bars = np.abs(np.transpose(np.array(scores.interval)) - y) if scored else None
        axes.errorbar(x, y, bars, marker="o", capsize=4, label=_plain(scores.title()))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    _label(axes, "episode", scored)
    return _data_url(figure)


def learning(history: History) -> str:
    figure, (axes,) = _figure(1, 1, 3.4)
    name = "success" if any(tag.startswith("success/") for row in history for tag in row) else "return"
    tags = list(dict.fromkeys(tag for row in history for tag in row if tag.startswith(f"{name}/")))
    for index, (tag, colour) in enumerate(zip(tags, np.linspace(0.85, 0, len(tags)), strict=True)):
        part = tag.partition("/")[2]
        label = f"episode {part}" if part.isdigit() else part
        if len(tags) > 5 and 1 < index < len(tags) - 1:
            label = "_too many to list"
        rows = [row for row in history if tag in row]
        style = {"color": colormaps["viridis"](colour), "marker": "o" if len(rows) == 1 else ""}
        axes.plot(_column(rows, "steps"), _column(rows, tag), label=label, **style)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    _label(axes, "environment steps", name == "success")
    return _data_url(figure)


def comparison(lines: Mapping[str, Array], score: str, threshold: float, path: Path) -> str:
    """Each line (S, 4) has steps, a score and its interval. The picture is also saved."""
    figure, (axes,) = _figure(1, 1, 4.2)
    for number, (name, line) in enumerate(lines.items()):
        steps, mean, low, high = line.T
        # Matplotlib would leave out a label that begins with an underscore.
        (drawn,) = axes.plot(steps, mean, "-" if number < 10 else "--", marker=".", label=f" {_plain(name)}")
        axes.fill_between(steps, low, high, color=drawn.get_color(), alpha=0.15, linewidth=0)
    axes.axhline(threshold, color="grey", linestyle=":")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    _label(axes, "environment steps", score == "success")
    _save(figure, path)
    return _data_url(figure)


def vision(history: History) -> str:
    figure, (axes,) = _figure(1, 1, 2.8)
    for tag, label in (("vision/found", "object found"), ("vision/width", "share of the looks' ranges")):
        rows = [row for row in history if tag in row]
        axes.plot(_column(rows, "frames"), _column(rows, tag), label=label)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    _label(axes, "frames", True)
    return _data_url(figure)


def ranges(history: History, configured: Ranges) -> str:
    rows = math.ceil(len(configured) / 3)
    figure, panels = _figure(rows, min(len(configured), 3), 2.1 * rows)
    steps = [0, *_column(history, "steps")]
    for axes, (name, ends) in zip(panels, configured.items(), strict=False):
        parts = [[row.get(f"{part}/{name}", math.nan) for row in history] for part in ("low", "high", *QUARTILES)]
        low, high, lower, median, upper = ([*values, values[-1]] for values in parts)
        axes.fill_between(steps, low, high, step="post", facecolor="#deebf7", edgecolor="#6baed6")
        axes.fill_between(steps, lower, upper, step="post", facecolor="#9ecae1")
        axes.step(steps, median, where="post", color="#08519c", linewidth=0.8)
        if ends[0] > 0 and Parameter(name, *ends).logarithmic:
            axes.set_yscale("log")
            axes.yaxis.set_minor_locator(NullLocator())
        ticks = Parameter(name, *ends).value(np.array([0, 0.5, 1]))
        axes.set_yticks(ticks, [f"{tick:.3g}" for tick in ticks])
        for end in ends:
            axes.axhline(end, color="grey", linestyle="--", linewidth=0.8)
        axes.set_title(_plain(name), fontsize=10)
        # Ranges move most at the start.
        axes.set_xscale("symlog", linthresh=10 ** math.floor(math.log10(steps[1])), linscale=0.5)
        axes.set_xlim(0, steps[-1])
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    for axes in panels[len(configured) :]:
        axes.remove()
    figure.supxlabel("environment steps, on a logarithmic scale", fontsize=10)
    return _data_url(figure)


def save_sweep(scores: Scores, path: Path) -> None:
    """Success in the last episode over one or two parameters, and beside it the error."""
    assert scores.sweep
    (name, values), *second = scores.sweep["values"].items()
    figure, panels = _figure(1, 2, 3.8)
    for axes, key, unit in zip(panels, ("success", "error"), ("success (%)", "mean error (cm)"), strict=True):
        cells = 100 * np.array(scores.sweep[key], float)
        if second:
            colours = {"cmap": "RdYlBu", "vmin": 0, "vmax": 100} if key == "success" else {"cmap": "YlOrRd", "vmin": 0}
            figure.colorbar(axes.imshow(cells.T, origin="lower", aspect="auto", **colours), label=unit)  # type: ignore[arg-type]
            axes.set_yticks(range(cells.shape[1]), [f"{value:.3g}" for value in second[0][1]])
            axes.set_ylabel(_plain(second[0][0]))
        else:
            axes.plot(cells, marker="o")
            axes.set(ylabel=unit, ylim=(-3, 103) if key == "success" else (0, None))
        axes.set_xticks(range(len(values)), [f"{value:.3g}" for value in values], rotation=45)
        axes.set_xlabel(_plain(name))
    title = f"{scores.title()}; episode {len(scores.success)}, {scores.sweep['trials']} trials a point"
    figure.suptitle(_plain(title), fontsize=10)
    _save(figure, path)


def replay_picture(comparisons: Sequence[Comparison], joints: Sequence[str]) -> bytes:
    """A PNG of held-out clips: each joint against its command in the first, and the object's travel in each shot."""
    arm, shots = comparisons[0], [each for each in comparisons if each.clip.place]
    curves = [
        (name, "mrad from its command", arm, 1000 * (arm.q[..., j] - arm.commands[:, j, None]))
        for j, name in enumerate(joints)
    ]
    curves += [
        ("object", "cm from its start", s, 100 * np.linalg.norm(s.poses[..., :3] - s.poses[0, 2, :3], axis=2))
        for s in shots
    ]
    rows = math.ceil(len(curves) / 3)
    figure, panels = _figure(rows, 3, 2.2 * rows + 0.4)
    for axes, (name, unit, each, values) in zip(panels, curves, strict=False):
        times = each.clip.times - each.clip.start
        axes.plot(times, values[:, 2], ".", color="black", markersize=3, label="measured")
        axes.plot(times, values[:, 0], color="#e6863b", linewidth=1, label="simulated before")
        axes.plot(times, values[:, 1], color="#2171b5", linewidth=1, label="simulated after")
        axes.set_title(_plain(name), fontsize=10)
        axes.set(xlabel="seconds", ylabel=unit)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    for axes in panels[len(curves) :]:
        axes.remove()
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=130)
    return picture.getvalue()


def _figure(rows: int, columns: int, height: float) -> tuple[Figure, list[Axes]]:
    figure = Figure((WIDTH, height), layout="constrained")
    panels = list(figure.subplots(rows, columns, squeeze=False).flat)
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def _label(axes: Axes, x: str, is_success: bool) -> None:
    axes.set(xlabel=x, ylabel="success" if is_success else "return")
    if is_success:
        axes.set_ylim(-0.03, 1.03)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y", alpha=0.3)
    axes.legend(frameon=False)


def _column(history: History, tag: str) -> list[float]:
    return [row[tag] for row in history]


def _plain(text: str) -> str:
    """Matplotlib would read text between dollar signs as mathematics."""
    return text.replace("$", r"\$")


def _save(figure: Figure, path: Path) -> None:
    picture = io.BytesIO()
    figure.savefig(picture, format=path.suffix[1:].lower(), dpi=150)
    write_whole(path, picture.getvalue())


def _data_url(figure: Figure) -> str:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
