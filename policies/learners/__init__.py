"""The learners by name. Each is imported only when it is asked for, because torch is slow to load."""

from importlib import import_module
from typing import TYPE_CHECKING

from curriculum.errors import choose
from curriculum.own_code import load_class, own_class

if TYPE_CHECKING:
    from policies.learners.base import Learner

LEARNERS = {
    "cadm": "cadm.Cadm",
    "carml": "carml.Carml",
    "dr": "ppo.DomainRandomization",
    "epg": "epg.Epg",
    "es-maml": "es_maml.EsMaml",
    "gmps": "gmps.Gmps",
    "guided": "guided.Guided",
    "lstm-a2c": "a2c.LstmA2c",
    "maesn": "maesn.Maesn",
    "maml": "maml.Maml",
    "mil": "mil.Mil",
    "mql": "mql.Mql",
    "nec": "nec.Nec",
    "pearl": "pearl.Pearl",
    "pemirl": "pemirl.Pemirl",
    "promp": "maml.Promp",
    "rl2": "ppo.Rl2",
}


def learner_class(name: str) -> "type[Learner]":
    """For a user's own learner, this runs its file."""
    if own := own_class(name):
        return load_class("learner", import_module(f"{__name__}.base").Learner, *own)
    module, kind = choose("algorithm", name, LEARNERS, also="FILE.py:CLASS").split(".")
    return getattr(import_module(f"{__name__}.{module}"), kind)
