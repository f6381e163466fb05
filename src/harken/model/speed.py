"""How fast a model runs on this computer."""

import time

import numpy as np

from harken.model.engine import Engine
from harken.model.model import Model

_WINDOWS, _TRIES = 12, 3
_ENOUGH_S = 1.0


def scan_speed(model: Model) -> float:
    """How many times real time one core gets through audio that is already decoded."""
    engine, geometry = Engine(model), model.manifest.geometry
    heard_s = _WINDOWS * geometry.step_frames * geometry.front_end.hop_s
    rate = round(2 * geometry.front_end.high_hz)
    noise = np.random.default_rng(0).random((1, round((heard_s + geometry.window_s) * rate)), np.float32)
    times: list[float] = []
    while len(times) < _TRIES and sum(times) < _ENOUGH_S:
        began = time.perf_counter()
        windows = sum(len(scored.starts) for scored in engine.score(geometry.front_end.stream([noise], rate)))
        times.append(time.perf_counter() - began)
    return heard_s * windows / _WINDOWS / min(times)
