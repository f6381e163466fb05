"""Fine-tune OpenSoundscape's ResNet-18 on whale clips. In the peer's Python: TRAIN.csv TEST.csv OUT.csv."""

import sys
import tempfile

import pandas as pd
import torch
from huggingface_hub import hf_hub_download
from opensoundscape import CNN
from safetensors.torch import load_file

STEPS = 500


def clips(table: str) -> pd.DataFrame:
    rows = pd.read_csv(table).assign(start_time=0.0, end_time=2.0).rename(columns={"path": "file"})
    return (
        (rows.set_index(["file", "start_time", "end_time"])["label"] == "upcall")
        .astype(int)
        .to_frame("upcall")
    )


if __name__ == "__main__":
    torch.manual_seed(0)
    labelled, test = clips(sys.argv[1]), clips(sys.argv[2])
    held_out = labelled.sample(frac=0.1, random_state=0)
    model = CNN("resnet18", ["upcall"], 2.0, sample_rate=2000, arch_weights=None)
    model.preprocessor.pipeline.to_spec.set(window_samples=256, overlap_samples=192)
    model.lr_scheduler_params["kwargs"]["max_steps"] = STEPS
    weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    weights = {name: value for name, value in weights.items() if not name.startswith("fc.")}
    weights["conv1.weight"] = weights["conv1.weight"].sum(1, keepdim=True)
    model.network.load_state_dict(weights, strict=False)
    with tempfile.TemporaryDirectory() as folder:
        model.train(labelled.drop(held_out.index), held_out, steps=STEPS, batch_size=64, save_path=folder)
    model.predict(test, batch_size=64).to_csv(sys.argv[3])
