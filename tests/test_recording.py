"""Recordings, as readers that are not ours see them."""

import json
import resource
import signal
import time

import numpy as np
import pytest
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory
from rosbags.rosbag2 import Reader

from robot_bridge.recording import Recorder, read_trace


def fill(recorder, first, last):
    for step in range(first, last):
        now = step / 100
        recorder.state(now, np.array([step, -step], float), {"finger": 0.04, "other": 1.0})
        recorder.command(now, np.array([step + 0.5, np.random.default_rng(step).random()]), {})
        recorder.pose(now, np.arange(7.0))
    recorder.event(now, {"event": "naïve", "step": last})
    while not recorder.flush(0, at_once=first is not None):
        first = None
        time.sleep(0.001)


@pytest.fixture
def recorder(tmp_path):
    return Recorder(tmp_path / "a.mcap", ["a", "b"], ["finger"], "root", {"task": "track"}, 0)


@pytest.mark.parametrize("closed", [True, False])
def test_others_read_a_recording_even_if_it_was_never_closed(recorder, closed):
    fill(recorder, 0, 50)
    fill(recorder, 50, 80)
    if closed:
        recorder.close()
    with recorder.path.open("rb") as file:
        reader = make_reader(file, validate_crcs=True, decoder_factories=[DecoderFactory()])
        messages = {}
        for _, channel, _, message in reader.iter_decoded_messages():
            messages.setdefault(channel.topic, []).append(message)
        assert next(reader.iter_metadata()).metadata == {"format_version": "1", "task": "track"}
    state = messages["/sealegs/joint_states"][-1]
    assert (state.name, list(state.position)) == (["a", "b", "finger"], [79, -79, 0.04])
    assert abs(state.header.stamp.sec - time.time()) < 60
    assert messages["/sealegs/object_pose"][0].pose.orientation.w == 6
    assert json.loads(messages["/sealegs/events"][1].data) == {"event": "naïve", "step": 80}
    with Reader(recorder.path) as bag:
        assert sum(1 for _ in bag.messages()) == 3 * 80 + 2

    trace = read_trace(recorder.path, 2, since=recorder.epoch + 0.595)
    assert trace.commands[:, 0].tolist() == [step + 0.5 for step in range(60, 80)]
    assert trace.state_times - recorder.epoch == pytest.approx(np.arange(60, 80) / 100, abs=1e-5)


def test_a_file_that_is_torn_anywhere_gives_what_came_before(recorder):
    fill(recorder, 0, 50)
    whole = recorder.path.stat().st_size
    fill(recorder, 50, 80)
    data = recorder.path.read_bytes()
    for size in range(whole - 40, len(data), 37):
        recorder.path.write_bytes(data[:size])
        assert len(read_trace(recorder.path, 2).states) in (50, 80)


def test_a_full_disk_is_an_error_and_leaves_the_file_whole(recorder):
    fill(recorder, 0, 50)
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (recorder.path.stat().st_size + 500, limits[1]))
    try:
        with pytest.raises(OSError, match="full"):
            fill(recorder, 50, 500)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    recorder.close()
    with Reader(recorder.path) as bag:
        assert sum(1 for _ in bag.messages()) == 3 * 50 + 1
