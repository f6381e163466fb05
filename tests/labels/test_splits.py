import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harken.labels.annotations import Truth, annotated_recordings
from harken.labels.splits import split_recordings


def table(**columns):
    defaults = {"start_s": np.nan, "end_s": np.nan, "channel": pd.NA, "state": "present", "group": ""}
    return pd.DataFrame(defaults | columns).astype({"channel": "Int64"})


def split(labels, digests=None, seed=0):
    paths = labels["path"].unique()
    facts = pd.DataFrame({"digest": paths if digests is None else digests}, index=paths)
    recordings = annotated_recordings(labels, ["a", "b"])
    result = split_recordings(
        recordings, labels, facts, classes=2, share=0.2, rng=np.random.default_rng(seed)
    )
    held = labels["path"].isin(
        [recording.path for recording, out in zip(recordings, result.held_out, strict=True) if out]
    )
    return held, result.kept_whole


def clips(count, **columns):
    return table(
        path=[f"{number}.wav" for number in range(count)], label=["a", "b"] * (count // 2), **columns
    )


@settings(max_examples=25)
@given(st.integers(0, 1000))
def test_no_group_or_identical_audio_is_on_both_sides(seed):
    rng = np.random.default_rng(seed)
    labels = clips(100, group=rng.integers(0, 150, 100).astype(str))
    digests = rng.integers(0, 200, 100).astype(str)
    held, kept_whole = split(labels, digests, seed)
    assert kept_whole == "groups"
    assert set(labels["label"][held]) == set(labels["label"][~held]) == {"a", "b"}
    for key in labels["group"], digests:
        assert held.groupby(key).nunique().max() == 1


def test_sites_are_kept_whole_where_there_are_enough():
    labels = clips(100, site=[f"s{number // 20}" for number in range(100)])
    held, kept_whole = split(labels)
    assert (kept_whole, held.sum(), labels["site"][held].nunique()) == ("sites", 20, 1)


def test_a_class_from_one_site_falls_back_to_recordings():
    held, kept_whole = split(clips(100, site=[f"s{number % 2 * (number % 5 + 1)}" for number in range(100)]))
    assert (kept_whole, held.sum()) == ("recordings", 20)


@pytest.mark.parametrize("labels", [clips(6), clips(40, group=["x", "y"] * 20)])
def test_too_little_to_split_holds_nothing_out(labels):
    held, kept_whole = split(labels)
    assert (kept_whole, held.sum()) == ("", 0)


def painted(**columns):
    return [
        recording.frame_targets(4, 1.0, 2).T.tolist()
        for recording in annotated_recordings(table(path="x", **columns), ["a", "b"])
    ]


NO, UNKNOWN, SOMEWHERE, YES = Truth


def test_what_no_annotation_covers_is_absent_and_uncertain_annotations_are_neither():
    truth = painted(label=["a", ""], start_s=[0, 2], end_s=[1, 3], state=["present", "uncertain"])
    assert truth == [[[YES, NO, UNKNOWN, NO], [NO, NO, UNKNOWN, NO]]]


def test_a_label_without_times_is_somewhere():
    assert painted(label=["b"]) == [[[NO] * 4, [SOMEWHERE] * 4]]


def test_an_absence_says_nothing_of_other_times_or_classes():
    truth = painted(label=["a"], start_s=[1], end_s=[2], state=["absent"])
    assert truth == [[[UNKNOWN, NO, UNKNOWN, UNKNOWN], [UNKNOWN] * 4]]


def test_a_call_on_one_channel_is_unknown_on_another():
    first, second = painted(label=["a", "a"], start_s=[0, 3], end_s=[1, 4], channel=[1, 2])
    assert (first[0], second[0]) == ([YES, NO, NO, UNKNOWN], [UNKNOWN, NO, NO, YES])
