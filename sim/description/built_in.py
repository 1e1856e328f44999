"""The built-in arm."""

from pathlib import Path
from typing import Any

import pybullet_data


def panda() -> dict[str, Any]:
    """The fields of a `Robot`: PyBullet's Panda URDF, whose inertias are placeholders.

    The inertias here are Franka Robotics' own figures (franka_description, robot `fer`), rounded.
    """
    finger = (8.49e-6, 0, 0, 8.53e-6, 0, 1.77e-6)
    # fmt: off
    published = {
        "link1": (2.7907, (0.0003, -0.0220, -0.0476), (0.01565, 1e-5, -4e-5, 0.01440, -0.00248, 0.00500)),
        "link2": (2.5420, (0.0004, -0.0921, 0.0191), (0.01662, 3e-5, 1e-5, 0.00463, 0.00356, 0.01545)),
        "link3": (2.2513, (0.0515, 0.0170, -0.0297), (0.00632, 0.00097, 0.00293, 0.00866, 0.00093, 0.00658)),
        "link4": (2.2037, (-0.0511, 0.0583, 0.0170), (0.00785, -0.0034, 0.00159, 0.0065, -0.00181, 0.01003)),
        "link5": (2.2855, (-0.0001, 0.0373, -0.0928), (0.02297, -1e-5, -2e-5, 0.02095, 0.00382, 0.00431)),
        "link6": (1.3530, (0.0657, -0.0037, 0.0015), (0.00088, -0.00021, -0.00012, 0.00278, 1e-5, 0.00287)),
        "link7": (0.3597, (0.0009, -0.0004, 0.0549), (1.954e-4, 1.7e-6, 1.5e-6, 1.921e-4, -1.3e-6, 1.794e-4)),
        "hand": (0.6544, (0.0, 0.0119, 0.0207), (0.00186, 0, 0, 0.00030, -2e-5, 0.00174)),
        "leftfinger": (0.0291, (0.0, 0.0153, 0.0220), finger),
        "rightfinger": (0.0291, (0.0, -0.0153, 0.0220), finger),
    }
    # fmt: on
    links = {
        f"panda_{link}": dict(zip(("mass", "com", "inertia"), row, strict=True)) for link, row in published.items()
    }
    accelerations = (15, 7.5, 10, 12.5, 15, 20, 20)
    joints = {f"panda_joint{number}": {"acceleration": limit} for number, limit in enumerate(accelerations, 1)}
    return {
        "robot": str(Path(pybullet_data.getDataPath(), "franka_panda", "panda.urdf")),
        "arm": {"links": links, "joints": joints, "posture": (0, 0.3, 0, -2.3, 0, 2.6, 0.785)},
    }


BUILT_IN = {"panda": panda}
