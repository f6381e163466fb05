"""Whatever happens to a file's bytes, it is read sanely or refused with `AudioError`."""

import io
import json
from contextlib import suppress
from functools import cache

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from recorders import audiomoth_info, guano, noise, put, triggered, wamd, wav

from harken.audio.files import file_row
from harken.audio.find import find_audio
from harken.audio.metadata.file_names import read_name
from harken.audio.recording import AudioError, AudioReader

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)


@cache
def sound_file(form):
    if form == "triggered":
        return wav(triggered()[0], before=audiomoth_info())
    if form == "metadata":
        tags = guano("Timestamp:2023-04-05T06:07:08+01:00", "TE:10", "Loc Position:1.5 2.5")
        return wav(
            noise(300), before=tags + wamd({5: b"2023-04-05 06:07:08", 6: b"WGS84,1,N,2,W", 15: b"\1\0"})
        )
    file = io.BytesIO()
    soundfile.write(file, noise(9000, 2), 16_000, format=form)
    return file.getvalue()


@pytest.mark.parametrize("form", ["triggered", "metadata", "RF64", "FLAC", "AIFF", "MP3", "OGG"])
@seeded
@given(
    edits=st.lists(st.tuples(st.integers(-60, 200), st.binary(min_size=1, max_size=4)), max_size=3),
    keep=st.one_of(st.none(), st.integers(0, 6000)),
)
def test_damaged_files(tmp_path_factory, form, edits, keep):
    data = bytearray(sound_file(form))
    for at, new in edits:
        data[at % len(data) : at % len(data) + len(new)] = new
    (found,) = find_audio(put(tmp_path_factory.getbasetemp() / "damaged.wav", data[:keep]))
    with suppress(AudioError), AudioReader(found.path) as recording:
        samples = np.concatenate(list(recording.blocks(5000)), axis=1)
        assert samples.shape == (recording.channels, recording.frames)
        assert np.abs(samples).max() <= 1
        assert recording.notes or not recording.partial
        json.dumps(file_row(found, recording), allow_nan=False)


@seeded
@given(st.datetimes(), st.text("0123456789_-+.TZ []$", max_size=12))
def test_any_name_gives_its_own_day_or_nothing(time, ending):
    start = read_name(f"x_{time.year:04}{time:%m%d_%H%M%S}{ending}").start
    assert start is None or start.replace(microsecond=0, tzinfo=None) == time.replace(microsecond=0)
