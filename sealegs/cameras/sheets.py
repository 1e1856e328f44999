"""`sealegs camera print`."""

import io
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from curriculum.errors import InputError
from curriculum.space import Array
from sealegs.run_folder import Stored, output_path, write_whole
from sim.rig import Rig
from sim.vision import markers
from sim.vision.surveying import BOARD_SQUARE, BOARD_SQUARES, board

PAGE, MARGIN, GAP = (0.21, 0.279), 0.012, 0.009
"""Metres. The page fits on both A4 and US Letter."""
DENSITY = 12_000
"""Pixels a metre."""
EDGES = {"side 1": (0.47, 0), "side 2": (0, 0.47), "side 3": (-0.47, 0), "side 4": (0, -0.47)}
"""Where each side meets the top, in shares of its size."""


class Label(NamedTuple):
    title: str
    size: Array
    """(2,) m."""
    image: Array
    notes: Mapping[str, tuple[float, float]]
    """Small words on it."""


def print_markers(run: str | Path, *, out: str | Path, task: str | None = None) -> Path:
    """Write a PDF at true size: the labels for the policy's object, a marker for the tool, and a board for the lens."""
    path, labels = output_path(out, (".pdf",)), list(_labels(Stored.open(run, task).world.set_up()[1]))
    room, file = np.subtract(PAGE, (2 * MARGIN, 2 * MARGIN + 2 * GAP)), io.BytesIO()
    if large := [label for label in labels if (label.size > room).any()]:
        raise InputError(
            f"The label for {large[0].title} would be {(large[0].size * 100).round(1).tolist()} cm, and a page holds "
            f"{(room * 100).round(1).tolist()}. Use a smaller object, or --vision rcan."
        )
    with PdfPages(file, metadata={"CreationDate": None}) as pages:
        for figure in sheets(labels):
            pages.savefig(figure)
    write_whole(path, file.getvalue())
    return path


def _labels(rig: Rig) -> Iterator[Label]:
    if (thing := rig.scene.object) and not rig.gripper:
        for name, (_, size) in markers.faces(thing).items():
            notes = {} if thing.round else {k[-1]: v for k, v in EDGES.items()} if name == "top" else {"up": (0, 0.47)}
            yield Label(f"the object's {name}", size, markers.face_label(thing, name, DENSITY), notes)
    yield Label("the tool", *markers.tool_label(rig.layout.scale, DENSITY), {})
    size = BOARD_SQUARE * np.array(BOARD_SQUARES)
    yield Label("the lens", size, board().generateImage(np.round(size * DENSITY).astype(int).tolist()), {})


def sheets(labels: list[Label]) -> list[Figure]:
    """In rows, from the top of each page."""
    pages, x, top, bottom = [_page()], MARGIN, PAGE[1] - MARGIN, PAGE[1] - MARGIN
    for label in labels:
        width, height = label.size
        if x + width > PAGE[0] - MARGIN:
            x, top = MARGIN, bottom
        if top - GAP - height < MARGIN + GAP:
            pages, x, top, bottom = [*pages, _page()], MARGIN, PAGE[1] - MARGIN, PAGE[1] - MARGIN
        axes, y = pages[-1], top - GAP - height
        axes.imshow(label.image, "gray", vmin=0, vmax=255, extent=(x, x + width, y, y + height), interpolation="none")
        axes.add_patch(Rectangle((x, y), width, height, fill=False, edgecolor="0.75", linewidth=0.3))
        axes.text(x, y + height + 0.002, f"For {label.title}", fontsize=8)
        for text, (right, up) in label.notes.items():
            axes.text(x + (0.5 + right) * width, y + (0.5 + up) * height, text, fontsize=5, ha="center", va="center")
        x, bottom = x + width + GAP, min(bottom, y)
    return [axes.figure for axes in pages if isinstance(axes.figure, Figure)]


def _page() -> Axes:
    axes = Figure((PAGE[0] / 0.0254, PAGE[1] / 0.0254)).add_axes((0, 0, 1, 1))
    axes.set(xlim=(0, PAGE[0]), ylim=(0, PAGE[1]), autoscale_on=False)
    axes.set_axis_off()
    axes.plot([MARGIN, MARGIN + 0.1], [MARGIN] * 2, color="black", marker="|")
    axes.text(MARGIN + 0.103, MARGIN, "Print at 100%: this line is 100 mm.", fontsize=8, va="center")
    return axes
