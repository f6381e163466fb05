from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from harken.audio.metadata.claims import elevation_m
from harken.errors import HarkenError, UsageError
from harken.evaluation.priors.cells import table_cells
from harken.evaluation.priors.choice import plan_priors
from harken.evaluation.priors.density import offsets, total_offsets
from harken.features.mel import Mel
from harken.labels.annotations import annotated_recordings
from harken.labels.labelled import LabelledAudio
from harken.labels.read import load_labels
from harken.model.manifest import BOUND, KINDS, Class, Geometry, Manifest
from harken.model.model import Model
from harken.model.validation import ValidationScores
from harken.tables.read import from_frame

CLASSES = ["high", "low"]
COUNTS = {
    "elevation": {"high": {"2000": 20, "2200": 20}, "low": {"100": 20, "300": 20}},
    "location": {"high": {"10 179.9": 40}, "low": {"10 160": 40}},
    "season": {"high": {"364": 40}, "low": {"180": 40}},
    "hour": {"high": {"23.5": 40}, "low": {"12": 40}},
    "habitat": {"high": {"scree": 40}, "low": {"marsh": 40}},
}
NEAR_HIGH = {"elevation": "2150", "location": "10 -179.9", "season": "2", "hour": "0", "habitat": "scree"}


@pytest.mark.parametrize(
    ("text", "metres"),
    {
        **dict.fromkeys(
            ["1,200 m", "1.200", "1 200", "1200.0", "ca. 1200m a.s.l.", "~1200", "1100 to 1,300"], 1200
        ),
        **dict.fromkeys(["100-200", "100 – 200 m", "100m-200m"], 150),
        **dict.fromkeys(["?", "", "high", "-99999", "1.234", "2013-06-02"], np.nan),
        **{"-5": -5, "1,5": 1.5, "12.345": 12.345, "1000 ft": 304.8, "Sea level": 0},
    }.items(),
)
def test_elevations_as_people_type_them(text, metres):
    assert elevation_m(text) == pytest.approx(metres, nan_ok=True)


def test_dates_and_times_are_read_or_else_missing(capsys):
    def cells(**columns):
        return table_cells(from_frame(pd.DataFrame(columns), "table"), KINDS)

    times = ["5:30", "02.00", "4-30", "0530", "5:30 PM", "12 am", "?", "25:00"]
    assert cells(time=times)["hour"].tolist() == ["5.5", "2", "4.5", "5.5", "17.5", "0", "", ""]
    assert "1 value of time, such as '25:00'" in capsys.readouterr().err
    assert cells(date=["2017-01-00", "20240201", "0000-00-00"])["season"].tolist() == ["15", "32", ""]
    assert cells(date=["01/02/2024", "13/01/2024"])["season"].tolist() == ["32", "13"]
    assert cells(date=["1-Feb-24", "February 2, 2024"])["season"].tolist() == ["32", "33"]
    assert cells(date=["01/02/2024"])["season"].tolist() == [""]
    stamps = ["2024-01-05T06:00:00-05:00", "2024-01-05T06:00:00Z", "2024-01-05T06:00:00+00:00"]
    assert cells(start_time=stamps)[["season", "hour"]].to_numpy().tolist() == [
        ["5", "6"],
        ["5", ""],
        ["5", ""],
    ]
    assert cells(lat=["12,34 S", 0, 5], lon=[70.06, 0, None])["location"].tolist() == ["-12.3 70.1", "", ""]


@pytest.mark.parametrize("kind", KINDS)
def test_a_prior_favours_the_class_recorded_nearby_and_is_silent_without_a_value(kind):
    near, missing = offsets(kind, COUNTS[kind], [*CLASSES, "unrecorded"], pd.Series([NEAR_HIGH[kind], ""]))
    assert near[0] > 1 > near[2] == 0 > -1 > near[1]
    assert not missing.any()


def test_priors_are_bounded_together_and_say_nothing_of_unvisited_places():
    assert total_offsets(COUNTS, CLASSES, pd.DataFrame([NEAR_HIGH])).tolist() == [[BOUND, -BOUND]]
    for kind, far in {"elevation": "6000", "location": "-40 20", "habitat": "city"}.items():
        assert np.abs(offsets(kind, COUNTS[kind], CLASSES, pd.Series([far]))).max() < 0.01


def test_strength_grows_smoothly_with_the_number_of_records():
    counts = [{"high": {"2000": n}, "low": {"100": 100}} for n in range(1, 30)]
    steps = np.diff(
        [offsets("elevation", one, CLASSES, pd.Series(["2000"]))[0, 0] for one in counts], prepend=0
    )
    assert steps.min() > 0
    assert steps.max() < 0.35


def test_a_class_with_nothing_to_compare_is_only_lowered_outside_its_range():
    inside, outside = offsets(
        "elevation", {"high": COUNTS["elevation"]["high"]}, ["high"], pd.Series(["2100", "0"])
    )
    assert inside == 0 > -1 > outside


def study(size=120):
    """A weak model. Elevation tells its classes apart; the hour does not; each recordist has one habitat."""
    rng, high = np.random.default_rng(0), np.arange(size) // 4 % 2 == 0
    table = pd.DataFrame(
        {
            "path": [f"XC{number}.wav" for number in range(size)],
            "label": np.where(high, "high", "low"),
            "group": np.arange(size) // 4,
            "elevation": np.where(high, "2,000 m", "100-200"),
            "time": [f"{hour}:00" for hour in rng.integers(0, 24, size)],
            "habitat": [f"garden {number // 4}" for number in range(size)],
        }
    )
    labels = load_labels(table)
    recordings = annotated_recordings(labels, CLASSES)
    data = LabelledAudio(
        "labels", labels, pd.DataFrame({"digest": labels["path"].tolist()}, labels["path"]), [], 0
    )
    truth = np.eye(2, dtype=np.int8)[[recording.annotations[0].label for recording in recordings]]
    scores, nothing = expit(truth - 0.5 + rng.normal(size=truth.shape)), np.zeros(2)
    evidence = ValidationScores(scores, truth, scores, nothing, nothing, np.arange(size))
    geometry = Geometry(front_end=Mel(0, 100, 10, 4, 0.1, 0.1), window_frames=4, step_frames=4)
    manifest = Manifest(geometry=geometry, classes=[Class(name=name) for name in CLASSES])
    return table, data, recordings, Model(manifest, b"", evidence)


def test_only_a_prior_that_helps_other_groups_is_kept_unless_asked_for(tmp_path):
    _, data, recordings, model = study()
    plan_priors(data, CLASSES).added_to(model, recordings).save(tmp_path / "m.harken")
    stored = Model.load(tmp_path / "m.harken")
    assert list(stored.manifest.priors.counts) == ["elevation"]
    elevation, hour, habitat = (row["loss_change"] for row in stored.card["priors"])
    assert elevation < -0.3 < -0.01 < hour
    assert habitat is None
    unvalidated = replace(model, evidence=None)
    assert plan_priors(data, CLASSES).added_to(unvalidated, recordings).manifest.priors is None
    forced = plan_priors(data, CLASSES, priors="hour").added_to(unvalidated, recordings)
    assert list(forced.manifest.priors.counts) == ["hour"]


@pytest.mark.parametrize("link", ["Recording_ID", "Recordist"])
def test_metadata_about_held_out_recordings_does_not_judge_the_prior(link):
    table, data, recordings, model = study(40)
    links = pd.DataFrame({"Recording_ID": range(40), "Recordist": table["group"]})
    metadata = pd.DataFrame({"Species": table["label"].str.upper(), "habitat": table["habitat"]})

    def kept(metadata):
        return (
            plan_priors(data, CLASSES, metadata=metadata)
            .added_to(model, recordings)
            .card["priors"][0]["used"]
        )

    assert kept(metadata)
    assert not kept(metadata.join(links[link]))


def test_wrong_choices_are_refused_before_training():
    _, data, _, _ = study(8)
    with pytest.raises(UsageError, match="cannot be 'altitude'"):
        plan_priors(data, CLASSES, priors="altitude")
    with pytest.raises(HarkenError, match="gives no season"):
        plan_priors(data, CLASSES, priors="season")
    with pytest.raises(HarkenError, match="no record of high, low"):
        plan_priors(data, CLASSES, metadata=pd.DataFrame({"label": ["owl"], "elevation": [5]}))
