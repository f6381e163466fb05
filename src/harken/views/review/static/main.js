// What each key and button does.

import { closer } from "./closer.js";
import { fillFilters, readFilters } from "./filters.js";
import { COLUMNS, detail, drawPage } from "./grid.js";
import { askLabel } from "./naming.js";
import { Pages } from "./pages.js";
import { showProgress } from "./progress.js";
import { $, call, count, trouble } from "./tools.js";
import { settings, stop } from "./viewer.js";

const KEYS = {
  ...{ y: "yes", n: "no", u: "unsure", l: "label", z: "undo", c: "context", b: "box", q: "filters", "?": "help" },
  ...{ " ": "play", a: "autoplay", f: "whole", s: "shift", enter: "next", pagedown: "next" },
  ...{ backspace: "previous", pageup: "previous" },
  ...{ arrowleft: "left", arrowright: "right", arrowup: "up", arrowdown: "down" },
};
const ARROWS = ["left", "right", "up", "down"];
const SIDES = { box_start_s: "start", box_end_s: "end", low_hz: "low", high_hz: "high" };
const STALE_MS = 2000;

const survey = await call("overview").catch((error) => trouble(error.message));
const given = [];
let [pages, place, pending, typing] = [null, 0, Promise.resolve(), false];

const item = () => pages.items[place];
const viewer = () => (closer.open ? closer.viewer : detail);

/** Run actions one after another, so that a quick key lands on the card that follows the last verdict. */
function enqueue(action, { pressed = false } = {}) {
  const since = performance.now();
  pending = pending.then(async () => {
    // After a stall, a key would judge a card that the reviewer has not seen.
    if (pressed && performance.now() - since > STALE_MS) return;
    const before = item();
    document.body.ariaBusy = true;
    try {
      await action();
    } catch (error) {
      trouble(error.message);
    }
    drawPage(pages, place, survey);
    document.body.ariaBusy = false;
    const name = pages.choice.label ?? item()?.label;
    showProgress(survey.scored.includes(name) ? name : null);
    if (settings.autoplay && item() && item() !== before) detail.play();
  });
}

async function turn(move) {
  stop();
  await move();
  place = Math.max(pages.items.findIndex((item) => !item.verdict), 0);
  trouble("");
}

async function store(items, verdict, relabel = "") {
  const box = closer.open ? closer.box : null;
  const boxed = items.length === 1 && (verdict === "confirmed" || relabel);
  const said = { verdict, relabel };
  for (const [name, side] of Object.entries(SIDES)) {
    said[name] = boxed ? (box ? box[side] : items[0][name]) : null;
  }
  $("#saved").textContent = "Saving…";
  const ids = await call("verdicts", { ids: items.map((item) => item.id), queue: pages.choice.queue, ...said }).catch(
    (error) => {
      $("#saved").textContent = "";
      throw new Error(`Not saved. ${error.message}`);
    },
  );
  for (const judged of items) Object.assign(judged, said, { reviewer: survey.reviewer });
  given.push({ ids, pages, index: pages.index, place });
  noteSaved();
  closer.close();
  const open = [...pages.items.keys()].filter((index) => !pages.items[index].verdict);
  if (pages.reviewed) place = Math.min(place + 1, pages.items.length - 1);
  else if (open.length) place = open.find((index) => index > place) ?? open[0];
  else await turn(() => pages.forward());
}

function noteSaved() {
  trouble("");
  $("#saved").textContent = `${count(given.flatMap(({ ids }) => ids).length, "verdict")} saved`;
}

async function judge(verdict, all) {
  const chosen = all && !closer.open ? pages.items.filter((item) => !item.verdict && !item.unreadable) : [item()];
  if (!chosen[0]) return;
  if (verdict === "confirmed" && chosen.some((item) => !item.label)) return relabel(chosen);
  await store(chosen, verdict);
}

async function relabel(chosen) {
  const label = await askLabel(survey.labels);
  if (label === null) return;
  const [same, other] = [true, false].map((is) => chosen.filter((item) => (item.label === label) === is));
  if (same.length) await store(same, "confirmed");
  if (other.length) await store(other, "rejected", label);
}

function step(across, up, far) {
  const target = place + across - COLUMNS * up;
  if (closer.open) closer.nudge(across, up, far);
  else if (target >= 0 && target < pages.items.length) place = target;
}

function flip(name) {
  stop();
  settings[name] = !settings[name];
  $(`[data-do=${name}]`)?.setAttribute("aria-pressed", settings[name]);
  if (closer.open) closer.show(item());
}

const actions = {
  yes: (all) => judge("confirmed", all),
  no: (all) => judge("rejected", all),
  unsure: () => judge("unsure"),
  label: () => item() && relabel([item()]),
  play: () => item() && viewer().toggle(),
  context: () => item() && closer.show(item(), closer.open ? (closer.viewer.zoom + 1) % item().views.length : 1),
  box: () => item() && closer.show(item(), 0),
  close: () => closer.close(),
  left: (far) => step(-1, 0, far),
  right: (far) => step(1, 0, far),
  up: (far) => step(0, 1, far),
  down: (far) => step(0, -1, far),
  autoplay: () => flip("autoplay"),
  whole: () => flip("whole"),
  shift: () => flip("shift"),
  help: () => $("#help").showModal(),
  filters: () => $("#queue").focus(),
  previous: () => closer.open || turn(() => pages.turnTo(pages.index - 1)),
  next() {
    if (!closer.open) return turn(() => pages.forward());
    if (!closer.box) return closer.close();
    return item().relabel ? store([item()], "rejected", item().relabel) : judge("confirmed");
  },
  async undo() {
    const last = given.at(-1);
    if (!last) return;
    await call("undo", { ids: last.ids });
    given.pop();
    noteSaved();
    closer.close();
    if (last.pages !== pages) return pages.refresh();
    await pages.turnTo(last.index);
    place = last.place;
    pages.prefetch();
  },
};

function act(name, shift) {
  // Until the question is on screen, the letters of a label must not be taken for verdicts.
  typing ||= name === "label";
  enqueue(() => actions[name](shift), { pressed: true });
  if (name === "label") pending.then(() => (typing = false));
}

function start() {
  enqueue(() => {
    [pages, place] = [new Pages(readFilters(survey), survey.page), 0];
    return turn(() => pages.forward());
  });
}

document.onkeydown = (event) => {
  const inField = event.target.matches("input, select");
  if (inField && !$("#naming").open && event.key === "Escape") event.target.blur();
  const key = event.key.toLowerCase();
  const name = KEYS[key];
  if ($("#help").open && name === "help") return $("#help").close();
  if (!name || inField || typing || $("#help").open || event.altKey) return;
  if ((event.ctrlKey || event.metaKey) && name !== "undo") return;
  if (event.target.matches("button") && [" ", "enter"].includes(key)) return;
  event.preventDefault();
  if (!event.repeat || ARROWS.includes(name)) act(name, event.shiftKey);
};

document.onclick = (event) => {
  const [button, card] = [event.target.closest("button"), event.target.closest(".card")];
  if (event.detail) button?.blur(); // Else the space bar would press it again.
  if (button?.dataset.do) act(button.dataset.do, false);
  if (card) enqueue(() => (place = +card.dataset.place), { pressed: true });
  if (card) pending.then(() => (event.detail > 1 ? act("box") : detail.play()));
  if (event.target === $("#help")) $("#help").close();
};

// Once a list has been used with the mouse, the keys go back to the grid: N must not choose a class in N.
let byMouse = false;
$("#filters").onpointerdown = () => (byMouse = true);
$("#filters").onkeydown = () => (byMouse = false);
$("#filters").onchange = (event) => {
  if (byMouse) event.target.blur();
  start();
};
document.addEventListener("threshold", () => pages.prefetch());
window.onfocus = () => enqueue(() => pages.refresh());

document.title = `${survey.name} · Harken review`;
[$("#name").textContent, $("#reviewer").textContent] = [survey.name, survey.reviewer];
fillFilters(survey);
pages = new Pages({}, survey.page);
start();
