"""The public names from which a learner of your own is built. Importing this loads torch."""

from curriculum.meta_env import MetaEnv
from curriculum.settings import Settings
from curriculum.space import Draws
from policies.learners import learner_class
from policies.learners.base import Iteration, Learner, Phase
from policies.losses import advantages, clipped_surrogate, evolution_gradient, imitation
from policies.network_adapter import Form, Network, NetworkAdapter
from policies.networks import Normaliser, mlp
from policies.trial import Episode, run_trial, unblown
from sealegs.contract import check_learner

__all__ = [
    "Draws",
    "Episode",
    "Form",
    "Iteration",
    "Learner",
    "MetaEnv",
    "Network",
    "NetworkAdapter",
    "Normaliser",
    "Phase",
    "Settings",
    "advantages",
    "check_learner",
    "clipped_surrogate",
    "evolution_gradient",
    "imitation",
    "learner_class",
    "mlp",
    "run_trial",
    "unblown",
]
