// What each key and button does.

import { closeup } from "./closeup.js";
import { fillFilters, menu, readFilters } from "./filters.js";
import { COLUMNS, detail, drawPage } from "./grid.js";
import { askLabel } from "./naming.js";
import { Pages } from "./pages.js";
import { showProgress } from "./progress.js";
import { $, call, count, find, showError } from "./tools.js";
import { settings, stop } from "./viewer.js";

/** @type {Record<string, string>} */
const KEYS = {
  ...{ y: "yes", n: "no", u: "unsure", l: "label", z: "undo", c: "context", b: "box", q: "filters", "?": "help" },
  ...{ " ": "play", a: "autoplay", f: "whole", s: "shift", enter: "next", pagedown: "next" },
  ...{ backspace: "previous", pageup: "previous" },
  ...{ arrowleft: "left", arrowright: "right", arrowup: "up", arrowdown: "down" },
};
const ARROWS = ["left", "right", "up", "down"];
const STALE_MS = 2000;

const survey = await call("overview", {}).catch((error) => {
  showError(error.message);
  throw error;
});
const help = find("#help", HTMLDialogElement);
/**
 * Each save since the page was loaded, and where the reviewer was, for undoing it.
 * @type {{ ids: number[], pages: Pages, index: number, selected: number }[]}
 */
const saves = [];
let pages = new Pages({ queue: "highest" }, survey.page);
let [selected, pending, typing] = [0, Promise.resolve(), false];

const item = () => pages.items[selected];
const viewer = () => (closeup.open ? closeup.viewer : detail);

/**
 * Run actions one after another, so that a quick key applies to the card that follows the last verdict.
 * @param {() => unknown} action
 */
function enqueue(action, { pressed = false } = {}) {
  const since = performance.now();
  pending = pending.then(async () => {
    // Drop a key that has waited too long, since it would judge a card that the reviewer has not seen.
    if (pressed && performance.now() - since > STALE_MS) return;
    const before = item();
    document.body.ariaBusy = "true";
    try {
      await action();
    } catch (error) {
      showError(error instanceof Error ? error.message : String(error));
    }
    drawPage(pages, selected, survey);
    document.body.ariaBusy = "false";
    const name = pages.choice.label ?? item()?.label;
    showProgress(survey.scored.includes(name) ? name : null);
    if (settings.autoplay && item() && item() !== before) detail.play();
  });
}

/**
 * Turn the page, and select its first item that has no verdict.
 * @param {() => Promise<void>} move
 */
async function turn(move) {
  stop();
  await move();
  selected = Math.max(
    pages.items.findIndex((item) => !item.verdict),
    0,
  );
  showError("");
}

/**
 * Save one verdict on each of these items, and move to the next item.
 * @param {Item[]} items
 * @param {Verdict} verdict
 */
async function store(items, verdict, relabel = "") {
  const box = closeup.open ? closeup.box : null;
  const boxed = items.length === 1 && (verdict === "confirmed" || relabel);
  const edited = box && { box_start_s: box.start, box_end_s: box.end, low_hz: box.low, high_hz: box.high };
  /** @type {Partial<DrawnBox>} */
  const drawn = boxed ? (edited ?? items[0]) : {};
  const { box_start_s = null, box_end_s = null, low_hz = null, high_hz = null } = drawn;
  const fields = { verdict, relabel, box_start_s, box_end_s, low_hz, high_hz };
  $("#saved").textContent = "Saving…";
  const ids = await call("verdicts", { ids: items.map((item) => item.id), queue: pages.choice.queue, ...fields }).catch(
    (error) => {
      $("#saved").textContent = "";
      throw new Error(`Not saved. ${error.message}`);
    },
  );
  for (const judged of items) Object.assign(judged, fields, { reviewer: survey.reviewer });
  saves.push({ ids, pages, index: pages.index, selected });
  noteSaved();
  closeup.close();
  const open = [...pages.items.keys()].filter((index) => !pages.items[index].verdict);
  if (pages.reviewed) selected = Math.min(selected + 1, pages.items.length - 1);
  else if (open.length) selected = open.find((index) => index > selected) ?? open[0];
  else await turn(() => pages.forward());
}

function noteSaved() {
  showError("");
  $("#saved").textContent = `${count(saves.flatMap(({ ids }) => ids).length, "verdict")} saved`;
}

/**
 * Give a verdict on the selected item, or with `all` on every item of the page that has none.
 * @param {Verdict} verdict
 */
async function judge(verdict, all = false) {
  const chosen = all && !closeup.open ? pages.items.filter((item) => !item.verdict && !item.unreadable) : [item()];
  if (!chosen[0]) return;
  if (verdict === "confirmed" && chosen.some((item) => !item.label)) return relabel(chosen);
  await store(chosen, verdict);
}

/** @param {Item[]} chosen */
async function relabel(chosen) {
  const label = await askLabel(survey.labels);
  if (label === null) return;
  const [same, other] = [true, false].map((is) => chosen.filter((item) => (item.label === label) === is));
  if (same.length) await store(same, "confirmed");
  if (other.length) await store(other, "rejected", label);
}

/**
 * Move the selection, or in the close-up an edge of the box.
 * @param {number} across
 * @param {number} up
 * @param {boolean} far
 */
function step(across, up, far) {
  const target = selected + across - COLUMNS * up;
  if (closeup.open) closeup.nudge(across, up, far);
  else if (target >= 0 && target < pages.items.length) selected = target;
}

/** @param {keyof typeof settings} name */
function toggleSetting(name) {
  stop();
  settings[name] = !settings[name];
  document.querySelector(`[data-do=${name}]`)?.setAttribute("aria-pressed", String(settings[name]));
  if (closeup.open) closeup.show(item());
}

/**
 * What each key and button does. The argument is whether Shift is held.
 * @type {Record<string, (shift: boolean) => unknown>}
 */
const actions = {
  yes: (all) => judge("confirmed", all),
  no: (all) => judge("rejected", all),
  unsure: () => judge("unsure"),
  label: () => item() && relabel([item()]),
  play: () => item() && viewer().toggle(),
  context: () => item() && closeup.show(item(), closeup.open ? (closeup.viewer.zoom + 1) % item().views.length : 1),
  box: () => item() && closeup.show(item(), 0),
  close: () => closeup.close(),
  left: (far) => step(-1, 0, far),
  right: (far) => step(1, 0, far),
  up: (far) => step(0, 1, far),
  down: (far) => step(0, -1, far),
  autoplay: () => toggleSetting("autoplay"),
  whole: () => toggleSetting("whole"),
  shift: () => toggleSetting("shift"),
  help: () => help.showModal(),
  filters: () => menu("queue").focus(),
  previous: () => closeup.open || turn(() => pages.turnTo(pages.index - 1)),
  next() {
    if (!closeup.open) return turn(() => pages.forward());
    if (!closeup.box) return closeup.close();
    return item().relabel ? store([item()], "rejected", item().relabel) : judge("confirmed");
  },
  async undo() {
    const last = saves.at(-1);
    if (!last) return;
    await call("undo", { ids: last.ids });
    saves.pop();
    noteSaved();
    closeup.close();
    if (last.pages !== pages) return pages.refresh();
    await pages.turnTo(last.index);
    selected = last.selected;
    pages.prefetch();
  },
};

/** @param {string} name A key of `actions`. */
function act(name, shift = false) {
  // Until the dialog opens, the letters of a label must not be read as verdicts.
  typing ||= name === "label";
  enqueue(() => actions[name](shift), { pressed: true });
  if (name === "label") pending.then(() => (typing = false));
}

function start() {
  enqueue(() => {
    [pages, selected] = [new Pages(readFilters(survey), survey.page), 0];
    return turn(() => pages.forward());
  });
}

document.onkeydown = (event) => {
  if (!(event.target instanceof HTMLElement)) return;
  const inField = event.target.matches("input, select");
  if (inField && !find("#naming", HTMLDialogElement).open && event.key === "Escape") event.target.blur();
  const key = event.key.toLowerCase();
  const name = KEYS[key];
  if (help.open && name === "help") return help.close();
  if (!name || inField || typing || help.open || event.altKey) return;
  if ((event.ctrlKey || event.metaKey) && name !== "undo") return;
  if (event.target.matches("button") && [" ", "enter"].includes(key)) return;
  event.preventDefault();
  if (!event.repeat || ARROWS.includes(name)) act(name, event.shiftKey);
};

document.onclick = (event) => {
  if (!(event.target instanceof Element)) return;
  const [button, card] = [event.target.closest("button"), event.target.closest(".card")];
  if (event.detail) button?.blur(); // Otherwise the space bar would press it again.
  if (button?.dataset.do) act(button.dataset.do, false);
  if (card instanceof HTMLElement) {
    enqueue(() => (selected = Number(card.dataset.index)), { pressed: true });
    pending.then(() => (event.detail > 1 ? act("box") : detail.play()));
  }
  if (event.target === help) help.close();
};

// After a menu is used with the mouse, give the keys back to the grid. Otherwise N would pick a class starting with N.
let byMouse = false;
$("#filters").onpointerdown = () => (byMouse = true);
$("#filters").onkeydown = () => (byMouse = false);
$("#filters").onchange = (event) => {
  if (byMouse && event.target instanceof HTMLElement) event.target.blur();
  start();
};
document.addEventListener("threshold", () => pages.prefetch());
window.onfocus = () => enqueue(() => pages.refresh());

document.title = `${survey.name} · Harken review`;
[$("#name").textContent, $("#reviewer").textContent] = [survey.name, survey.reviewer];
fillFilters(survey);
start();
