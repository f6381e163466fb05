"""The type of all the front ends that a model file may name."""

from harken.features.mel import Mel
from harken.features.waveform import Waveform

FrontEnd = Mel | Waveform
"""Each turns blocks of [channel, sample] into blocks of [channel, frame, band] with `stream`.

There is one frame every `hop_s`. Frames of digital silence hold the value `silence`, and `live` identifies
the others.
"""
