"""The stop of a time limit, and the threads that must see it."""

import math
import os

import pytest

from certify.core import OutOfTime, runtime
from certify.questions.time_limits import AUDITS, FIGURES, SOLVING


def test_without_a_limit_nothing_stops():
    assert runtime.current().seconds_to_stop == math.inf
    with runtime.using(deadline=-math.inf):
        runtime.checkpoint()


def test_a_checkpoint_past_the_stop_names_the_time_limit():
    with runtime.using(stop=-math.inf), pytest.raises(OutOfTime, match="time limit") as caught:
        runtime.checkpoint()
    assert "--time-limit" in caught.value.advice


@pytest.mark.parametrize("count", [1, 3])
def test_threads_see_the_runtime_of_their_caller(count):
    mapper = runtime.threads(count)
    with runtime.using(stop=1e300):
        assert mapper(lambda item: runtime.current().stop, range(5)) == [1e300] * 5
    with runtime.using(stop=-math.inf), pytest.raises(OutOfTime):
        mapper(abs, range(5))


def test_cores_follow_the_affinity(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {0, 5, 7}, raising=False)
    assert runtime.cores() == 3


def test_the_stop_can_be_brought_forward_to_the_deadline():
    with runtime.using(deadline=-math.inf, stop=1e300):
        with pytest.raises(OutOfTime), runtime.stopping_at_deadline():
            runtime.checkpoint()
        runtime.checkpoint()


@pytest.mark.parametrize("limit", [1e-3, 5, 3600])
def test_every_stage_ends_after_the_limit_and_before_the_promised_time(limit):
    stops = [stage.stop(0, limit) for stage in (SOLVING, AUDITS, FIGURES)]
    assert limit < stops[0] < stops[1] < stops[2] < 1.5 * limit + 2
