// One class's verdicts so far, its precision from the sample, and the choice of its threshold.

import { $, call, common, count, element, number, percent, trouble } from "./tools.js";

const [LEFT, RIGHT, TOP, BOTTOM] = [40, 330, 8, 102];
const x = (threshold) => LEFT + threshold * (RIGHT - LEFT);
const y = (precision) => BOTTOM - precision * (BOTTOM - TOP);
const level = (threshold) => `${+threshold.toFixed(4)}`;
let [label, timer, asked] = [null, 0, 0];

/** Show a class soon, so that a run of quick keys makes one request. */
export function showProgress(name = label) {
  label = name;
  clearTimeout(timer);
  timer = setTimeout(() => update().catch((error) => trouble(error.message)), 200);
}

async function update() {
  const turn = ++asked;
  const precision = Math.min(Math.max($("#wanted").valueAsNumber || 90, 1), 100) / 100;
  const found = label === null ? null : await call("progress", { label, precision });
  if (turn !== asked) return;
  $("#progress").hidden = !found;
  if (!found) return;
  const { counts, now, curve } = found;
  $("#progress .title").textContent = common(found.label);
  const tally = `${number(counts.confirmed)} yes · ${number(counts.rejected)} no · ${number(counts.unsure)} unsure`;
  $("#progress .counts").textContent = tally;
  const basis = `${count(now.detections, "detection")} at threshold ${level(+now.threshold.toPrecision(3))}.`;
  const interval = now.low === now.high ? "" : ` (95% interval ${percent(now.low)} to ${percent(now.high)})`;
  const estimate = [element("b", "", `Precision ${percent(now.precision)}`), interval, element("br")];
  if (now.precision !== null) $("#estimate").replaceChildren(...estimate, `${number(now.checked)} checked of ${basis}`);
  else $("#estimate").textContent = `${basis} ${now.detections ? "Their precision is not yet known." : ""}`;

  const known = curve.filter((at) => at.precision !== null);
  $("#choose").hidden = !known.length;
  $("#measure").hidden = $("#queue").value === "sample" || known.length > 0 || !curve.length;
  $("#measure").onclick = () => {
    [$("#queue").value, $("#label").value] = ["sample", found.label];
    $("#filters").dispatchEvent(new Event("change"));
  };
  draw(known, now.threshold, precision);
  offer($("#likely"), found, found.likely, "Estimate", "Not reached");
  offer($("#surely"), found, found.surely, "Cautious", "Cautious: none yet");
  $("#restore").hidden = now.threshold === found.scan_threshold;
  $("#restore").textContent = `Go back to the scan's threshold of ${level(+found.scan_threshold.toPrecision(3))}`;
  $("#restore").onclick = () => choose(found.label, null);
}

function offer(button, found, estimate, word, otherwise) {
  const used = estimate?.threshold === found.now.threshold;
  button.disabled = !estimate;
  button.ariaPressed = used;
  button.textContent = estimate ? `${word}: ${used ? "using" : "use"} ${level(estimate.threshold)}` : otherwise;
  button.onclick = () => choose(found.label, estimate.threshold);
}

function choose(name, threshold) {
  const done = () => document.dispatchEvent(new Event("threshold"));
  const failed = (error) => trouble(`Not saved. ${error.message}`);
  call("threshold", { label: name, threshold }).then(update).then(done, failed);
}

function draw(curve, threshold, wanted) {
  const shape = (tag, attributes, text = "") => {
    const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    return Object.assign(made, { textContent: text });
  };
  const points = (name) => curve.map((at) => `${x(at.threshold)},${y(at[name])}`);
  const across = (at, kind) => shape("line", { x1: LEFT, x2: RIGHT, y1: y(at), y2: y(at), class: kind });
  $("#curve").replaceChildren(
    ...[0, 0.5, 1].flatMap((at) => [
      across(at, "rule"),
      shape("text", { x: LEFT - 5, y: y(at) + 4, "text-anchor": "end" }, percent(at)),
    ]),
    ...[0, 0.2, 0.4, 0.6, 0.8, 1].map((at) => shape("text", { x: x(at), y: BOTTOM + 14 }, at)),
    shape("text", { x: x(0.5), y: BOTTOM + 27 }, "Precision at each threshold"),
    shape("polygon", { points: [...points("low"), ...points("high").reverse()].join(" ") }),
    across(wanted, "wanted"),
    shape("polyline", { points: points("precision").join(" ") }),
    shape("line", { x1: x(threshold), x2: x(threshold), y1: TOP, y2: BOTTOM, class: "now" }),
  );
}

$("#wanted").oninput = () => showProgress();
