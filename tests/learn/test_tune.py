import pytest
from sounds import class_folders, run

import harken
from harken.training.networks.loop import Diverged
from harken.training.networks.search import Search
from harken.training.recipes.load import load_recipe

SMALL = """
base = "mfcc-1"
front_end = { bands = 16, hop_s = 0.05 }
network = { width = 4, quantise = false }
segments = { detector = "none" }
schedule = { checks = 1, validation = 0 }
"""


def test_a_search_prunes_survives_divergence_and_never_repeats_a_fold(tmp_path):
    base, tried = load_recipe("whale-cnn"), []

    def score(recipe, fold):
        if len(tried) == 7 and not stopped:
            stopped.append(True)
            raise KeyboardInterrupt
        tried.append((recipe.model_dump_json(), fold))
        if recipe.schedule.optimiser == "nesterov":
            raise Diverged
        return 0.5 + recipe.schedule.epochs / 100

    stopped = []
    with pytest.raises(KeyboardInterrupt):
        Search(tmp_path / "s", base, 0).run(score, 3, float("inf"), 12)
    (search := Search(tmp_path / "s", base, 0)).run(score, 3, float("inf"), 12)
    table = search.table()
    assert (len(table), len(tried)) == (12, table["folds"].sum())
    assert tried[0][0] == base.model_dump_json()
    assert table["folds"].min() == 1
    assert search.best().schedule.epochs == table["epochs"][0] > base.schedule.epochs


@pytest.mark.usefixtures("less_noise")
def test_tune_keeps_to_its_time_goes_on_and_writes_a_recipe(tmp_path, capsys):
    clips, out = (
        class_folders(tmp_path / "clips", ["hoot", "trill"], each=6, seconds=1),
        tmp_path / "best.toml",
    )
    (tmp_path / "small.toml").write_text(SMALL)
    options = {"out": out, "recipe": tmp_path / "small.toml", "folds": 2, "steps": 10}
    assert harken.tune(clips, minutes=0, **options)["folds"].tolist() == [2]
    command = "tune", clips, *(part for key, value in options.items() for part in (f"--{key}", value))
    done = run(capsys, *command, "--trials", 2)
    assert "the best of 2" in done.out
    assert "Trial 1:" not in done.err
    assert load_recipe(out).name == "tuned custom mfcc-1"
    assert "other data or settings" in run(capsys, *command, "--seed", 1).err
    out.write_text("# Edited by hand")
    assert "already exists" in run(capsys, *command).err
