// Draw a page of detections, and the one that is selected.

import { $, common, element, inFull, number, score } from "./tools.js";
import { Picture, Viewer } from "./viewer.js";

export const COLUMNS = 6;
export const detail = new Viewer($("#detail .viewer"), false);

const MARKS = { confirmed: "✓", rejected: "✕", unsure: "?" };
const ABOUT = {
  highest: "The highest scores first.",
  uncertain: "The scores nearest the threshold first, to teach a new model.",
  sample: "Drawn at random from every range of scores, which are hidden. Skip none.",
  days: "The best detection of each site and day, until one is confirmed.",
  nights: "The best detection of each site and night, from noon to noon, until one is confirmed.",
  list: "The list's sounds, in its own order.",
};
const UNITS = { days: "day", nights: "night" };
let [drawn, cards] = [null, []];

const name = (item) => common(item.label);
const kind = (item) => (item.relabel ? "relabelled" : item.verdict);

export function drawPage(pages, place, survey) {
  const { items, choice } = pages;
  // A reviewer who sees the score leans toward it, which would bias the estimate.
  const scored = (item) => (choice.queue === "sample" || item.score === null ? "" : score(item.score));
  if (drawn !== items) {
    drawn = items;
    cards = items.map((item, index) => makeCard(item, index, choice, scored(item)));
    $("#grid").replaceChildren(...cards.map((card) => card.node));
  }
  items.forEach((item, index) => {
    const { node, picture, mark } = cards[index];
    picture.show(item);
    node.dataset.verdict = kind(item);
    node.ariaSelected = index === place;
    mark.textContent = item.relabel ? `→ ${common(item.relabel)}` : (MARKS[item.verdict] ?? "");
  });
  $("#about").textContent = ABOUT[choice.queue] ?? "The latest verdicts first. A new verdict replaces the old.";
  const more = pages.left - items.length;
  $("#left").textContent = items.length ? `Page ${pages.index + 1} · ${number(more)} more` : "";
  $("#grid").hidden = $("#detail").hidden = !items.length;
  $("#empty").hidden = Boolean(items.length);
  if (!items.length) return explainEmpty(pages, survey);
  $("#grid").setAttribute("aria-activedescendant", cards[place].node.id);
  cards[place].node.scrollIntoView({ block: "nearest" });
  describe(items[place], scored(items[place]));
}

function makeCard(item, index, choice, scored) {
  const [picture, mark] = [new Picture(), element("span", "mark")];
  const place = item.time.slice(0, 10) || item.path.split("/").at(-1);
  const title = UNITS[choice.queue] || choice.label !== undefined ? place : name(item);
  const caption = element("div", "caption", element("span", "", title), element("span", "score", scored));
  const node = element("div", "card", picture.node, mark, caption);
  const tag = [item.site, choice.label === undefined && name(item)].filter(Boolean).join(" · ");
  if (UNITS[choice.queue] && tag) picture.node.append(element("span", "tag", tag));
  Object.assign(node, { id: `card-${index}`, role: "option", title: `${inFull(item.label)}\n${item.path}` });
  node.dataset.place = index;
  return { node, picture, mark };
}

function describe(item, scored) {
  detail.show(item);
  const channel = item.channel === null ? "" : item.channel ? `channel ${item.channel}` : "channels mixed";
  const time = item.time && `${item.time}${item.local ? "" : " by the recorder"}`;
  const state = item.relabel ? `is ${common(item.relabel)}` : item.verdict;
  const facts = [scored && `Score ${scored}`, item.site, time, channel];
  for (const panel of [$("#detail"), $("#closer")]) {
    $(".title", panel).textContent = panel.id === "closer" ? inFull(item.label) : name(item);
    $(".state", panel).textContent = state ? `${state} · ${item.reviewer}` : "";
    $(".state", panel).dataset.verdict = kind(item);
    $(".where", panel).textContent = facts.filter(Boolean).join(" · ");
  }
  $("#detail .file").textContent = $("#detail .file").title = item.path;
}

function explainEmpty(pages, survey) {
  const passed = pages.shown.flatMap((page) => page.items).filter((item) => !item.verdict).length;
  let words = ["Nothing in this queue", "Choose another queue, or widen the filters."];
  if (pages.index < 0) {
    words = ["", ""];
  } else if (!survey.classes.length) {
    words = ["Nothing to review", `No sound scored ${survey.floor} or more. To see why, run harken report.`];
  } else if (passed) {
    words = ["The end of this queue", `You passed over ${number(passed)}. Reload the page to see them again.`];
  } else if (UNITS[pages.choice.queue]) {
    words = [`No ${UNITS[pages.choice.queue]} is left to check`, "Each has a confirmed call, or no unseen detection above the threshold."];
  } else if (pages.index > 0) {
    words = ["This queue is done", "Every verdict is saved. Choose another queue, or run harken report."];
  }
  [$("#empty b").textContent, $("#empty span").textContent] = words;
}
