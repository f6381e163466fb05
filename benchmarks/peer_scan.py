"""OpenSoundscape's default ResNet-18 scan. In the peer's Python: AUDIO OUT.csv WINDOW_S [PICTURE_SIDE]."""

import sys
from pathlib import Path

from opensoundscape import CNN

if __name__ == "__main__":
    audio, out, window_s, *side = sys.argv[1:]
    files = sorted(str(path) for path in Path(audio).rglob("*") if path.suffix in (".wav", ".flac"))
    classes = [f"class{index}" for index in range(11)]
    size = dict.fromkeys(["height", "width"], int(side[0])) if side else {}
    model = CNN("resnet18", classes, float(window_s), sample_rate=48_000, arch_weights=None, **size)
    model.predict(files).to_csv(out)
