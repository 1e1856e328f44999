"""The process that reads images. It answers each with the object's pose, or hands images over on request."""

import os
import time

import cv2
import numpy as np

from curriculum.errors import InputError
from robot_bridge.camera.settings import EyeSettings, Source
from robot_bridge.camera.sources import Frames, opened
from robot_bridge.camera.tracking import Eye
from robot_bridge.link import Seen
from robot_bridge.processes import Parent, as_child

IDLE_SECONDS = 0.1
"""Between images, while the arm has yet to tell its joints and they are of no use."""


def _track(parent: Parent, frames: Frames, settings: EyeSettings) -> None:
    eye, state = Eye(settings), None
    while not parent.leaving:
        # The joints as they were at the last answer, which is about when the next image was taken.
        while (news := parent.listen()) is not None:
            state = news
        try:
            if frame := frames.next():
                known = state is not None and np.isfinite(state[0]).all()
                pose = eye.locate(frame[0], frames.lens(), *state) if state and known else None
                parent.tell(Seen(frame[1], pose, None))
                time.sleep(0 if known else IDLE_SECONDS)
        except InputError as error:
            parent.tell(Seen(time.monotonic(), None, str(error)))


def _hand_over(parent: Parent, frames: Frames, source: Source) -> None:
    """Each request has the seconds to wait, and whether the lens is wanted too."""
    while not parent.leaving:
        if (request := parent.listen()) is None:
            frames.next()
            continue
        (seconds, with_lens), asked, problem = request, time.monotonic(), f"No image comes from {source}."
        while not parent.leaving:
            if time.monotonic() > asked + seconds:
                raise InputError(f"{problem} Check `camera` in the profile, and that its driver runs.")
            if (frame := frames.next()) and frame[1] > asked:
                try:
                    parent.tell((frame[0], frames.lens() if with_lens else None))
                    break
                except InputError as error:
                    problem = str(error)


def main(parent: Parent, settings: EyeSettings | Source) -> None:
    # One core is all that it may take from the commands. Torch reads this when it is loaded.
    os.environ["OMP_NUM_THREADS"] = "1"
    cv2.setNumThreads(1)
    with opened(settings if isinstance(settings, Source) else settings.source) as frames:
        if isinstance(settings, Source):
            _hand_over(parent, frames, settings)
        else:
            _track(parent, frames, settings)


if __name__ == "__main__":
    as_child(main)
