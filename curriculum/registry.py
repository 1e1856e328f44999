"""The curricula by name."""

from collections.abc import Callable

from curriculum.adr import Adr, AdrSettings
from curriculum.base import Curriculum, Nominal
from curriculum.doraemon import Doraemon, DoraemonSettings
from curriculum.errors import InputError, choose
from curriculum.meta_adr import MetaAdr, MetaAdrSettings
from curriculum.settings import Settings
from curriculum.space import Space


class CurriculumSettings(Settings):
    curriculum: str = "adr"
    adr: AdrSettings = AdrSettings()
    doraemon: DoraemonSettings = DoraemonSettings()
    meta_adr: MetaAdrSettings = MetaAdrSettings()


CURRICULA: dict[str, Callable[[Space, CurriculumSettings], Curriculum]] = {
    "none": lambda space, _: Nominal(space),
    "uniform": lambda space, _: Curriculum(space),
    "adr": lambda space, settings: Adr(space, settings.adr),
    "doraemon": lambda space, settings: Doraemon(space, settings.doraemon),
    "meta-adr": lambda space, settings: MetaAdr(space, settings.meta_adr),
}


def make_curriculum(space: Space, settings: CurriculumSettings, adapts: bool) -> Curriculum:
    """`adapts` says whether the policy can act otherwise in a trial's last episode than in its first."""
    curriculum = choose("curriculum", settings.curriculum, CURRICULA)(space, settings)
    if curriculum.needs_adaptation and not adapts:
        raise InputError(
            f"The curriculum `{settings.curriculum}` compares episodes before and after adapting, and here nothing "
            "adapts. Choose a learner that does and two or more episodes, or the curriculum `adr`."
        )
    return curriculum
