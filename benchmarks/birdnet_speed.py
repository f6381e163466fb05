"""Time and memory of a scan with BirdNET's weights, beside the birdnet library, each as a whole process.

python benchmarks/birdnet_speed.py DATA --weights FP32.tflite --labels LABELS.txt --peer PEER_PYTHON
"""

import argparse
import tempfile
from pathlib import Path

import corpus
from scan_speed import measure, ours

import harken


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds esc, birds and warblers")
    parser.add_argument("--weights", type=Path, required=True)
    parser.add_argument("--labels", type=Path, required=True)
    parser.add_argument("--peer", type=Path, help="a Python that has birdnet 1.3.1")
    parser.add_argument("--hours", type=int, default=2)
    parser.add_argument("--corpus", type=Path, default=Path(tempfile.gettempdir(), "harken-corpus"))
    options = parser.parse_args()
    folder = options.corpus / f"{options.hours}h"
    corpus.build(options.data, folder, options.hours)
    harken.add_model(options.weights, name="birdnet-2.4", labels=options.labels, overwrite=True)
    for kind in "flac", "wav":
        own = ours(folder / kind, Path("birdnet-2.4"))
        print(f"{kind}, harken scan: {own[0]:.1f} s, {own[1]:,.0f} MB", flush=True)
        if options.peer:
            with tempfile.TemporaryDirectory() as scratch:
                script, out = Path(__file__).with_name("peer_birdnet.py"), Path(scratch, "scores.csv")
                peer = measure(options.peer, script, options.weights, options.labels, folder / kind, out)
            print(
                f"{kind}, birdnet: {peer[0]:.1f} s, {peer[1]:,.0f} MB: {peer[0] / own[0]:.1f} times as long"
            )


if __name__ == "__main__":
    main()
