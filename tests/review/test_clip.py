from io import BytesIO

import numpy as np
import pytest
import soundfile
from PIL import Image
from sounds import write

from harken.audio.recording import AudioError
from harken.audio.span import context_span
from harken.views.clip import cut_clip


@pytest.mark.parametrize(
    ("rate", "hz", "high_hz", "speed"),
    [(48_000, 20, 80, 16), (2000, 150, 400, 4), (16_000, 3000, 8000, 1), (256_000, 45_000, 120_000, 0.1)],
)
def test_a_tone_is_drawn_where_it_is_and_played_where_it_can_be_heard(tmp_path, rate, hz, high_hz, speed):
    length_s = 400 / high_hz * 4
    time = np.arange(round(2 * length_s * rate)) / rate
    tone = 0.01 * np.sin(2 * np.pi * hz * time) * np.exp(-(((time / length_s - 0.75) / 0.05) ** 2))
    path = write(tmp_path / "a.wav", np.c_[np.zeros_like(tone), tone], rate, subtype="FLOAT")
    clip = cut_clip(path, 0.5 * length_s, 1.5 * length_s, channel=2, high_hz=high_hz)
    picture = np.asarray(Image.open(BytesIO(clip.picture(400, 200))).convert("L"))
    row, column = np.argwhere(picture >= picture.max() - 5).mean(axis=0)
    assert (1 - row / 200, column / 400) == pytest.approx((hz / high_hz, 0.25), abs=0.02)
    played, played_rate = soundfile.read(BytesIO(clip.sound()))
    assert len(played) / played_rate == pytest.approx(length_s / speed, rel=0.01)
    pitch = np.abs(np.fft.rfft(played)).argmax() * played_rate / len(played)
    assert (pitch, np.abs(played).max()) == pytest.approx((hz * speed, 0.7), rel=0.02)
    assert not cut_clip(path, 0, length_s, channel=1).levels().any()


def test_spans_stay_inside_the_recording(tmp_path):
    assert [context_span(at, at + 1, 4, 10) for at in (0, 4.5, 9)] == [(0, 4), (3, 7), (6, 10)]
    path = write(tmp_path / "a.wav", np.zeros(3), 8000)
    clip = cut_clip(path, -1, 5, high_hz=100)
    assert (clip.start_s, len(clip.samples), bool(clip.picture()), bool(clip.sound())) == (0, 3, True, True)
    for span, words in [((2, 3), "no audio from 2 to 3 s"), ((0, 9000), "at most")]:
        with pytest.raises(AudioError, match=words):
            cut_clip(path, *span)
