"""EnvPool, which is an optional install."""

from typing import Any

from curriculum.errors import InputError
from sim.engines.mujoco_batch import usable_cores


def make_pool(name: str, count: int, **options: Any) -> Any:
    try:
        import envpool

        return envpool.make_gymnasium(name, num_envs=count, num_threads=min(count, usable_cores()), **options)
    except ModuleNotFoundError:
        raise InputError("This task needs EnvPool, and so Python 3.11: pip install 'sealegs[envpool]'") from None
    except ImportError as error:
        raise InputError(str(error)) from None
