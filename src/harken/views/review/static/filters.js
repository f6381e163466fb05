// The queue and its filters. They are kept in the address, so that they survive a reload.

import { $, commonName, find, number } from "./tools.js";

const LISTS = /** @type {const} */ (["label", "site", "cluster"]);
const DAYS = /** @type {const} */ (["first_day", "last_day"]);

/** @param {"queue" | "label" | "site" | "cluster"} id */
export const menu = (id) => find(`#${id}`, HTMLSelectElement);

/**
 * Fill the menus, and restore the choices in the address. This also sorts the survey's classes and labels.
 * @param {Overview} survey
 */
export function fillFilters(survey) {
  // In a model with thousands of classes, most never reach their threshold. List those last.
  survey.classes.sort(
    ([a, some], [b, others]) => Number(!some) - Number(!others) || commonName(a).localeCompare(commonName(b)),
  );
  const classes = survey.classes.map(([name, found]) => [name, `${commonName(name)} (${number(found)})`]);
  survey.labels = [...new Set([...survey.classes.map(([name]) => name), ...survey.labels])].filter(Boolean);
  /** @param {string[]} names */
  const plain = (names) => names.map((name) => [name, name || "No site"]);
  const lists = { label: classes, site: plain(survey.sites), cluster: plain(survey.clusters) };
  const kept = new URLSearchParams(location.hash.slice(1));
  for (const id of LISTS) {
    for (const [value, text] of lists[id]) menu(id).add(new Option(text, value, false, value === kept.get(id)));
  }
  for (const id of DAYS) {
    Object.assign($(`#${id}`), { min: survey.days[0] ?? "", max: survey.days[1] ?? "", value: kept.get(id) ?? "" });
  }
  if (!survey.listed) $("option[value=list]").remove();
  menu("queue").value = kept.get("queue") ?? (survey.listed ? "list" : "highest");
  menu("queue").value ||= "highest";
}

/**
 * Return the choices, disable the filters that the queue does not take, and save the choices in the address.
 * @param {Overview} survey
 */
export function readFilters(survey) {
  /** @type {QueueFilter} */
  const choice = { queue: menu("queue").value };
  const sample = choice.queue === "sample";
  menu("label").options[0].disabled = sample;
  if (sample && !menu("label").selectedIndex && survey.classes.length) {
    const [commonest] = survey.classes.reduce((best, next) => (next[1] > best[1] ? next : best));
    menu("label").selectedIndex = 1 + survey.classes.findIndex(([name]) => name === commonest);
  }
  menu("site").disabled = sample;
  menu("cluster").disabled = choice.queue !== "list" || !survey.clusters.length;
  $("label:has(#cluster)").hidden = menu("cluster").disabled;
  for (const id of LISTS) {
    if (!menu(id).disabled && menu(id).selectedIndex > 0) choice[id] = menu(id).value;
  }
  for (const id of DAYS) {
    const input = find(`#${id}`, HTMLInputElement);
    input.disabled = sample || !survey.days.length;
    if (!input.disabled && input.value) choice[id] = input.value;
  }
  history.replaceState(null, "", `#${new URLSearchParams(choice)}`);
  return choice;
}
