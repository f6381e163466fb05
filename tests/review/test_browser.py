"""The page itself, in the chromium that is on the PATH."""

import re
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright
from sounds import run, scene, write
from surveys import make_survey, recording

import harken

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="there is no chromium on the PATH")
expect.set_options(timeout=30_000)

SELECTED = ".card[aria-selected=true]"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser):
    faults = []
    with browser.new_context(viewport={"width": 1366, "height": 680}) as context:
        context.on("weberror", lambda fault: faults.append(fault.error))
        yield context.new_page()
    assert not faults


@contextmanager
def served(survey):
    """Run `harken review` in a process, yield its address, and then kill it."""
    command = [sys.executable, "-m", "harken", "review", survey, "--no-browser", "--reviewer", "Ana"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield next(filter(None, (re.search(r"http\S+", line) for line in process.stdout)))[0]
        finally:
            process.kill()


def press(page, *keys, saved):
    for key in keys:
        page.keyboard.press(key)
    expect(page.locator("#saved")).to_have_text(re.compile(f"^{saved} verdict"))
    expect(page.locator("body")).not_to_have_attribute("aria-busy", "true")


def visit(page, url):
    page.goto(url)
    expect(page.locator(f"{SELECTED} .loaded")).to_be_visible()


def selected(page):
    return int(re.search(r"\d+", page.locator(f"{SELECTED} img").get_attribute("src"))[0])


def test_review_by_keyboard_kill_restart_and_retrain(page, survey, scanned, clips, tmp_path, capsys):
    with harken.review(survey, browser=False) as server:
        events = server.session.items.table.astype({"path": str, "label": str}).reset_index()
    pairs = events.merge(scanned[1], on=["path", "label"], suffixes=("", "_true"))
    right = set(
        pairs["index"][(pairs["start_s"] < pairs["end_s_true"]) & (pairs["end_s"] > pairs["start_s_true"])]
    )
    said = {}
    with served(survey) as url:
        visit(page, url)
        for number in range(1, 61):
            item = selected(page)
            said[item] = "confirmed" if item in right else "rejected"
            press(page, "y" if item in right else "n", saved=number)
        expect(page.locator("#left")).to_contain_text("Page 3")
    page.keyboard.press("y")
    expect(page.locator("#error")).to_contain_text("Not saved")
    expect(page.locator(SELECTED)).to_have_attribute("data-verdict", "")

    with served(survey) as url:
        visit(page, url)
        assert selected(page) not in said
        page.select_option("#queue", "rejected")
        expect(page.locator(".card[data-verdict=rejected]")).to_have_count(
            list(said.values()).count("rejected")
        )
    stored = harken.export(survey, what="verdicts").merge(events, on=["path", "start_s", "label"])
    assert dict(zip(stored["index"], stored["verdict"], strict=True)) == said
    assert stored["reviewer"].tolist() == ["Ana"] * 60

    options = "--with", clips, "--encoder", survey / "model.harken", "--out", tmp_path / "new.harken"
    result = run(capsys, "train", survey, *options)
    assert result.code == 0, result.err
    assert re.search(r"Learnt from \d+ of 60 verdicts.* 90 first labels", result.out)


def test_every_key(page, survey):
    with harken.review(survey, browser=False) as server:
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        visit(page, server.url)
        first = selected(page)
        with page.expect_response(re.compile(f"sound/{first}")):
            page.keyboard.press("Space")
        expect(page.locator("#detail .playing")).to_be_visible()
        press(page, "u", saved=1)
        press(page, "z", saved=0)
        assert selected(page) == first
        page.keyboard.press("l")
        page.keyboard.type("tiny bunny")  # Its letters are also keys.
        press(page, "Enter", saved=1)
        page.keyboard.press("c")
        expect(page.locator("#closeup img")).to_have_attribute("src", re.compile("zoom=1"))
        press(page, "b", "ArrowLeft", "ArrowUp", "Shift+ArrowDown", "Enter", saved=2)
        page.keyboard.press("b")
        frame = page.locator("#closeup .loaded").bounding_box()
        page.mouse.move(frame["x"] + 300, frame["y"] + frame["height"] / 2)
        page.mouse.down()
        page.mouse.move(frame["x"] + 600, frame["y"] - 9)
        page.mouse.up()
        press(page, "y", saved=3)
        named, nudged, dragged = harken.export(survey, what="verdicts").itertuples()
        assert (named.verdict, named.relabel) == ("rejected", "tiny bunny")
        assert nudged.box_start_s < nudged.start_s < nudged.box_end_s == nudged.end_s
        assert 200 < nudged.low_hz < nudged.high_hz < 2000  # It began as the scan's box round a hoot.
        assert (dragged.low_hz, dragged.high_hz) == pytest.approx((4030, 8000), rel=0.02)

        # The next page's pictures are fetched before it is asked for.
        if len({url for url in asked if "picture/" in url}) < 30:
            page.wait_for_event("request", lambda _: len({url for url in asked if "picture/" in url}) >= 30)
        assert all(url.startswith(server.url) for url in asked)
        press(page, "Shift+N", saved=24)
        expect(page.locator("#left")).to_contain_text("Page 2")
        press(page, "z", saved=3)
        expect(page.locator(".card[data-verdict='']")).to_have_count(21)

        other = page.context.new_page()
        visit(other, server.url)
        press(other, "y", saved=1)
        page.evaluate("window.dispatchEvent(new Event('focus'))")
        expect(page.locator(SELECTED)).to_have_attribute("data-verdict", "confirmed")


def test_the_sample_sets_a_threshold_and_names_stay_text(page, tmp_path):
    name, path = "<img src=x onerror=alert(1)>", "a&amp;b/'#1 100%.wav"
    write(tmp_path / "audio" / path, scene(60), 16_000)
    calls = [(at, name, 0.2 + 0.6 * (at % 2)) for at in range(20)]
    classes = [name, *(f"Genus species{n}_Bird {n}" for n in range(6521))]
    survey = make_survey(
        tmp_path, [recording(path, calls=calls), recording("gone.wav", calls=[(1, classes[1], 0.1)])], classes
    )
    listed = pd.DataFrame({"path": [path, "gone.wav"], "start_s": [30, 1], "end_s": [31, 2]})
    with harken.review(survey, browser=False, listed=listed) as server:
        visit(page, server.url)
        expect(page.locator("#detail .file")).to_have_text(path)
        page.keyboard.press("y")  # It has no label, so this asks for one.
        page.keyboard.type("bird 6520")
        press(page, "Enter", saved=1)
        expect(page.locator("#detail .fault")).to_contain_text("cannot be read")
        page.select_option("#queue", "days")
        expect(page.locator(".card .tag")).to_contain_text(name)
        page.select_option("#queue", "sample")
        expect(page.locator(".card")).to_have_count(20)
        expect(page.locator("#detail .title")).to_have_text(name)
        expect(page.locator(f"{SELECTED} .score")).to_be_empty()
        for number in range(20):
            press(page, "y" if selected(page) % 2 else "n", saved=number + 2)
        expect(page.locator("#empty")).to_contain_text("done")
        expect(page.locator("#estimate")).to_contain_text("Precision 100%")
        page.click("#surely")
        expect(page.locator("#surely")).to_contain_text("using 0.21")
        assert not page.locator("img[src=x]").count()
        assert server.session.items.verdicts.thresholds() == {name: 0.21}
    assert set(harken.export(survey)["label"]) == {name, classes[-1]}
