"""The curricula by name."""

from collections.abc import Callable

from curriculum.adr import Adr, AdrSettings
from curriculum.base import Curriculum, Nominal
from curriculum.space import Space

CURRICULA: dict[str, Callable[[Space, AdrSettings], Curriculum]] = {
    "none": lambda space, _: Nominal(space),
    "uniform": lambda space, _: Curriculum(space),
    "adr": Adr,
}
