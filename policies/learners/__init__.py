"""The learners by name. Each is imported only when it is asked for, because torch is slow to load."""

from importlib import import_module
from typing import TYPE_CHECKING

from curriculum.errors import choose

if TYPE_CHECKING:
    from policies.learners.base import Learner

BY_GRADIENT = {
    "es-maml": "es_maml.EsMaml",
    "gmps": "gmps.Gmps",
    "maesn": "maesn.Maesn",
    "maml": "maml.Maml",
    "promp": "maml.Promp",
}
LEARNERS = {
    "dr": "ppo.DomainRandomization",
    "guided": "guided.Guided",
    "mil": "mil.Mil",
    "rl2": "ppo.Rl2",
} | BY_GRADIENT


def learner_class(name: str) -> "type[Learner]":
    module, kind = choose("algorithm", name, LEARNERS).split(".")
    return getattr(import_module(f"{__name__}.{module}"), kind)
