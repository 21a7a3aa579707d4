import threading

import numpy as np

from calliindex.services.catalogue.held import Held


def filled(held, key, value, size=4):
    return held.get(key, lambda: np.full(size, value, np.uint8))[0]


def test_the_oldest_makes_room_and_one_too_large_displaces_nothing():
    held = Held(8, seconds=60)
    assert [filled(held, key, 1) for key in "abc"] == [1, 1, 1]
    assert [filled(held, "large", value, size=9) for value in (1, 2)] == [1, 2]
    assert [filled(held, key, 2) for key in "cba"] == [1, 1, 2]


def test_everything_goes_when_its_time_is_up(monkeypatch):
    timers = []
    monkeypatch.setattr(threading.Timer, "start", lambda timer: timers.append(timer))
    held = Held(8, seconds=5)
    filled(held, "a", 1), filled(held, "b", 1)
    (timer,) = timers
    assert timer.interval == 5
    timer.function()
    assert [filled(held, key, 2) for key in "abab"] == [2, 2, 2, 2]
    assert len(timers) == 2
