// Draw a page of detections, and the one that is selected.

import { $, commonName, element, fullName, number, score } from "./tools.js";
/** @import { Pages } from "./pages.js" */
import { Picture, Viewer } from "./viewer.js";

export const COLUMNS = 6;
export const detail = new Viewer($("#detail .viewer"), false);

/** @type {Record<string, string>} */
const MARKS = { confirmed: "✓", rejected: "✕", unsure: "?" };
/** @type {Record<string, string>} */
const ABOUT = {
  highest: "The highest scores first.",
  uncertain: "The scores nearest the threshold first, to teach a new model.",
  sample: "Drawn at random from every range of scores, which are hidden. Skip none.",
  days: "The best detection of each site and day, until one is confirmed.",
  nights: "The best detection of each site and night, from noon to noon, until one is confirmed.",
  list: "The list's sounds, in its own order.",
};
/** @type {Record<string, string>} */
const UNITS = { days: "day", nights: "night" };

/**
 * The items that `cards` show.
 * @type {Item[] | null}
 */
let drawn = null;
/** @type {ReturnType<typeof makeCard>[]} */
let cards = [];

/** @param {Item} item */
const name = (item) => commonName(item.label);
/** @param {Item} item */
const kind = (item) => (item.relabel ? "relabelled" : item.verdict);

/**
 * @param {Pages} pages
 * @param {number} selected The position of the selected item on the page.
 * @param {Overview} survey
 */
export function drawPage(pages, selected, survey) {
  const { items, choice } = pages;
  /**
   * The sample hides scores. A reviewer who sees a score leans toward it, which would bias the estimate.
   * @param {Item} item
   */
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
    node.ariaSelected = String(index === selected);
    mark.textContent = item.relabel ? `→ ${commonName(item.relabel)}` : (MARKS[item.verdict] ?? "");
  });
  $("#about").textContent = ABOUT[choice.queue] ?? "The latest verdicts first. A new verdict replaces the old.";
  const more = pages.left - items.length;
  $("#left").textContent = items.length ? `Page ${pages.index + 1} · ${number(more)} more` : "";
  $("#grid").hidden = $("#detail").hidden = !items.length;
  $("#empty").hidden = Boolean(items.length);
  if (!items.length) return explainEmpty(pages, survey);
  $("#grid").setAttribute("aria-activedescendant", cards[selected].node.id);
  cards[selected].node.scrollIntoView({ block: "nearest" });
  describe(items[selected], scored(items[selected]));
}

/**
 * @param {Item} item
 * @param {number} index
 * @param {QueueFilter} choice
 * @param {string} scored The score to show, if any.
 */
function makeCard(item, index, choice, scored) {
  const [picture, mark] = [new Picture(), element("span", "mark")];
  const dayOrFile = item.time.slice(0, 10) || item.path.slice(item.path.lastIndexOf("/") + 1);
  const title = UNITS[choice.queue] || choice.label !== undefined ? dayOrFile : name(item);
  const caption = element("div", "caption", element("span", "", title), element("span", "score", scored));
  const node = element("div", "card", picture.node, mark, caption);
  const tag = [item.site, choice.label === undefined && name(item)].filter(Boolean).join(" · ");
  if (UNITS[choice.queue] && tag) picture.node.append(element("span", "tag", tag));
  Object.assign(node, { id: `card-${index}`, role: "option", title: `${fullName(item.label)}\n${item.path}` });
  node.dataset.index = String(index);
  return { node, picture, mark };
}

/**
 * Fill the side panel and the close-up with the selected item's details.
 * @param {Item} item
 * @param {string} scored
 */
function describe(item, scored) {
  detail.show(item);
  const channel = item.channel === null ? "" : item.channel ? `channel ${item.channel}` : "channels mixed";
  const time = item.time && `${item.time}${item.local ? "" : " by the recorder"}`;
  const state = item.relabel ? `is ${commonName(item.relabel)}` : item.verdict;
  const facts = [scored && `Score ${scored}`, item.site, time, channel];
  for (const panel of [$("#detail"), $("#closeup")]) {
    $(".title", panel).textContent = panel.id === "closeup" ? fullName(item.label) : name(item);
    $(".state", panel).textContent = state ? `${state} · ${item.reviewer}` : "";
    $(".state", panel).dataset.verdict = kind(item);
    $(".where", panel).textContent = facts.filter(Boolean).join(" · ");
  }
  $("#detail .file").textContent = $("#detail .file").title = item.path;
}

/**
 * @param {Pages} pages
 * @param {Overview} survey
 */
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
    words = [
      `No ${UNITS[pages.choice.queue]} is left to check`,
      "Each has a confirmed call, or no unseen detection above the threshold.",
    ];
  } else if (pages.index > 0) {
    words = ["This queue is done", "Every verdict is saved. Choose another queue, or run harken report."];
  }
  [$("#empty b").textContent, $("#empty span").textContent] = words;
}
