"""The birdnet library's scan of a folder, with its defaults. Run by scan_speed.py in the peer's Python."""

import sys

import birdnet

if __name__ == "__main__":
    weights, labels, audio, out = sys.argv[1:]
    model = birdnet.load_custom(
        "acoustic", "2.4", "tf", weights, labels, library="litert", check_validity=False
    )
    model.predict(audio).to_csv(out)
