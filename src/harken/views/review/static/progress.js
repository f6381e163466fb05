// The panel with one class's verdict counts, its estimated precision, and the buttons that set its threshold.

import { menu } from "./filters.js";
import { $, call, commonName, count, element, find, number, percent, showError } from "./tools.js";

const [LEFT, RIGHT, TOP, BOTTOM] = [40, 330, 8, 102];
/** @param {number} threshold */
const x = (threshold) => LEFT + threshold * (RIGHT - LEFT);
/** @param {number} precision */
const y = (precision) => BOTTOM - precision * (BOTTOM - TOP);
/** @param {number} threshold */
const rounded = (threshold) => `${+threshold.toFixed(4)}`;

/** @type {string | null} */
let label = null;
let [timer, latestRequest] = [0, 0];

/**
 * Show a class after a short delay, so that a run of quick keys makes only one request. Null hides the panel.
 * @param {string | null} name
 */
export function showProgress(name = label) {
  label = name;
  clearTimeout(timer);
  timer = setTimeout(() => update().catch((error) => showError(error.message)), 200);
}

async function update() {
  const thisRequest = ++latestRequest;
  const precision = Math.min(Math.max(find("#wanted", HTMLInputElement).valueAsNumber || 90, 1), 100) / 100;
  const found = label === null ? null : await call("progress", { label, precision });
  if (thisRequest !== latestRequest) return;
  $("#progress").hidden = !found;
  if (!found) return;
  const { counts, now, curve } = found;
  $("#progress .title").textContent = commonName(found.label);
  const tally = `${number(counts.confirmed)} yes · ${number(counts.rejected)} no · ${number(counts.unsure)} unsure`;
  $("#progress .counts").textContent = tally;
  const basis = `${count(now.detections, "detection")} at threshold ${rounded(+now.threshold.toPrecision(3))}.`;
  if (now.precision === null) {
    $("#estimate").textContent = `${basis} ${now.detections ? "Their precision is not yet known." : ""}`;
  } else {
    const interval = now.low === now.high ? "" : ` (95% interval ${percent(now.low)} to ${percent(now.high)})`;
    const estimate = [element("b", "", `Precision ${percent(now.precision)}`), interval, element("br")];
    $("#estimate").replaceChildren(...estimate, `${number(now.checked)} checked of ${basis}`);
  }

  const known = curve.filter((at) => at.precision !== null);
  $("#choose").hidden = !known.length;
  $("#measure").hidden = menu("queue").value === "sample" || known.length > 0 || !curve.length;
  $("#measure").onclick = () => {
    [menu("queue").value, menu("label").value] = ["sample", found.label];
    $("#filters").dispatchEvent(new Event("change"));
  };
  draw(known, now.threshold, precision);
  offer(find("#likely", HTMLButtonElement), found, found.likely, "Estimate", "Not reached");
  offer(find("#surely", HTMLButtonElement), found, found.surely, "Cautious", "Cautious: none yet");
  $("#restore").hidden = now.threshold === found.scan_threshold;
  $("#restore").textContent = `Go back to the scan's threshold of ${rounded(+found.scan_threshold.toPrecision(3))}`;
  $("#restore").onclick = () => choose(found.label, null);
}

/**
 * Make a button set the threshold of `estimate`, or disable it if there is none.
 * @param {HTMLButtonElement} button
 * @param {Progress} found
 * @param {Estimate | null} estimate
 * @param {string} word
 * @param {string} otherwise The text of the disabled button.
 */
function offer(button, found, estimate, word, otherwise) {
  const used = estimate?.threshold === found.now.threshold;
  button.disabled = !estimate;
  button.ariaPressed = String(used);
  button.textContent = estimate ? `${word}: ${used ? "using" : "use"} ${rounded(estimate.threshold)}` : otherwise;
  button.onclick = () => estimate && choose(found.label, estimate.threshold);
}

/**
 * Save a class's threshold. Null restores the scan's.
 * @param {string} name
 * @param {number | null} threshold
 */
function choose(name, threshold) {
  const done = () => document.dispatchEvent(new Event("threshold"));
  /** @param {Error} error */
  const failed = (error) => showError(`Not saved. ${error.message}`);
  call("threshold", { label: name, threshold }).then(update).then(done, failed);
}

/**
 * Plot precision against threshold, with lines at the current threshold and the wanted precision.
 * @param {KnownEstimate[]} curve
 * @param {number} threshold
 * @param {number} wanted
 */
function draw(curve, threshold, wanted) {
  /** @type {(tag: string, attributes: Record<string, string | number>, text?: string) => Element} */
  const shape = (tag, attributes, text = "") => {
    const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
    return Object.assign(made, { textContent: text });
  };
  /** @param {"low" | "high" | "precision"} name */
  const points = (name) => curve.map((at) => `${x(at.threshold)},${y(at[name])}`);
  /** @type {(at: number, kind: string) => Element} */
  const across = (at, kind) => shape("line", { x1: LEFT, x2: RIGHT, y1: y(at), y2: y(at), class: kind });
  find("#curve", SVGElement).replaceChildren(
    ...[0, 0.5, 1].flatMap((at) => [
      across(at, "rule"),
      shape("text", { x: LEFT - 5, y: y(at) + 4, "text-anchor": "end" }, percent(at)),
    ]),
    ...[0, 0.2, 0.4, 0.6, 0.8, 1].map((at) => shape("text", { x: x(at), y: BOTTOM + 14 }, String(at))),
    shape("text", { x: x(0.5), y: BOTTOM + 27 }, "Precision at each threshold"),
    shape("polygon", { points: [...points("low"), ...points("high").reverse()].join(" ") }),
    across(wanted, "wanted"),
    shape("polyline", { points: points("precision").join(" ") }),
    shape("line", { x1: x(threshold), x2: x(threshold), y1: TOP, y2: BOTTOM, class: "now" }),
  );
}

$("#wanted").oninput = () => showProgress();
