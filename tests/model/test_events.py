import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harken.inference.events import Window, find_events


def events(*windows, floor=-4.0):
    """Each window is a channel, a first slot and the logit of each slot."""
    return list(find_events((Window(*where, max(row), np.array(row)) for *where, row in windows), floor))


def test_overlapping_windows_give_one_event_trimmed_to_the_call():
    [event] = events((0, 0, [-9, -9, -9, 4.0]), (0, 2, [-9, 3, 5, -9.0]), (0, 4, [4, -9, -9, -9.0]))
    assert (event.start, event.stop, event.logit) == (3, 5, 5)


def test_two_calls_in_one_window_stay_apart():
    found = events((0, 10, [-9, 5, 5, -1, 3, 4, -9.0]))
    assert [(event.start, event.stop) for event in found] == [(11, 13), (14, 16)]


def test_a_ripple_does_not_split_a_call():
    [event] = events((0, 0, [-9, 5, 4, 5.5, -9]))
    assert (event.start, event.stop) == (1, 4)


def test_a_call_on_two_channels_is_reported_where_it_is_clearest():
    [event] = events((0, 0, [-9, 2, -9.0]), (1, 0, [-9, 6, -9.0]))
    assert (event.channel, event.logit) == (1, 6)


def test_dead_audio_holds_no_event():
    assert events((0, 0, [-np.inf] * 4)) == []


@given(st.lists(st.floats(-9, 9), min_size=1, max_size=40))
def test_events_never_overlap_and_the_best_has_the_best_score(track):
    found = events((0, 0, track), floor=-10)
    assert max(event.logit for event in found) == pytest.approx(max(track))
    edges = [edge for event in found for edge in (event.start, event.stop)]
    assert edges == sorted(edges)
    assert all(event.start < event.stop for event in found)
