"""All that a learner of images sees of a task. It lives here because `sim` makes them and `policies` uses them."""

from typing import NamedTuple, Protocol

from curriculum.space import Array, Draws, Space

CLASSES = ("background", "arm", "object")
HINTS = 9
"""What the encoders and the camera's place add to an image. The first three are the tool's pixel and its grip."""


class Sighting(NamedTuple):
    """Where the object is in each of N images. Heights are in units of the object's nominal height."""

    pixel: Array
    """(N, 2) of its centre: right and down, -1 to 1 across the image."""
    turn: Array
    """(N, 2): the cosine and sine of its yaw from the camera's bearing, times the order of its symmetry."""
    heights: Array
    """(N, 2) of its centre: over the table when it rests there, and over the tool when it is lifted."""
    lifted: Array
    """(N,) 0 to 1."""
    present: Array
    """(N,) 0 to 1."""


class Frames(NamedTuple):
    """N states, each rendered in two ways. Images are (N, S, S, 3) bytes."""

    randomized: Array
    canonical: Array
    mask: Array
    """(N, S, S, 3): each of `CLASSES`' share of a pixel, out of 255."""
    depth: Array
    """(N, S, S) along the camera's axis, over the depth of the work's centre."""
    hints: Array
    """(N, HINTS)."""
    truth: Sighting

    def take(self, rows: slice) -> "Frames":
        images = self.randomized[rows], self.canonical[rows], self.mask[rows], self.depth[rows]
        return Frames(*images, self.hints[rows], Sighting(*(part[rows] for part in self.truth)))


class Studio(Protocol):
    space: Space
    """The visual parameters."""
    tolerance: float
    """Metres within which the object counts as found."""

    def shoot(self, draws: Draws, seed: int) -> Frames: ...

    def errors(self, sighting: Sighting) -> Array:
        """(N, 4) for the last frames: metres along x, y and z, and radians of yaw. NaN where the object is not seen."""
