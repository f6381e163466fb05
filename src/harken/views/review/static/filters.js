// The queue and its filters. They are kept in the address, so that they survive a reload.

import { $, common, number } from "./tools.js";

const LISTS = ["label", "site", "cluster"];
const DAYS = ["first_day", "last_day"];

export function fillFilters(survey) {
  // Of thousands of classes, most are only ever heard under the threshold. Those come last.
  survey.classes.sort(([a, some], [b, others]) => !some - !others || common(a).localeCompare(common(b)));
  const classes = survey.classes.map(([name, found]) => [name, `${common(name)} (${number(found)})`]);
  survey.labels = [...new Set([...survey.classes.map(([name]) => name), ...survey.labels])].filter(Boolean);
  const plain = (names) => names.map((name) => [name, name || "No site"]);
  const lists = { label: classes, site: plain(survey.sites), cluster: plain(survey.clusters) };
  const kept = new URLSearchParams(location.hash.slice(1));
  for (const id of LISTS) {
    for (const [value, text] of lists[id]) $(`#${id}`).add(new Option(text, value, false, value === kept.get(id)));
  }
  for (const id of DAYS) {
    Object.assign($(`#${id}`), { min: survey.days[0] ?? "", max: survey.days[1] ?? "", value: kept.get(id) ?? "" });
  }
  if (!survey.listed) $("option[value=list]").remove();
  $("#queue").value = kept.get("queue") ?? (survey.listed ? "list" : "highest");
  $("#queue").value ||= "highest";
}

export function readFilters(survey) {
  const choice = { queue: $("#queue").value };
  const sample = choice.queue === "sample";
  $("#label").options[0].disabled = sample;
  if (sample && !$("#label").selectedIndex && survey.classes.length) {
    const [commonest] = survey.classes.reduce((best, next) => (next[1] > best[1] ? next : best));
    $("#label").selectedIndex = 1 + survey.classes.findIndex(([name]) => name === commonest);
  }
  $("#site").disabled = sample;
  $("#cluster").disabled = $("#cluster").parentNode.hidden = choice.queue !== "list" || !survey.clusters.length;
  for (const id of LISTS) {
    if (!$(`#${id}`).disabled && $(`#${id}`).selectedIndex > 0) choice[id] = $(`#${id}`).value;
  }
  for (const id of DAYS) {
    $(`#${id}`).disabled = sample || !survey.days.length;
    if (!$(`#${id}`).disabled && $(`#${id}`).value) choice[id] = $(`#${id}`).value;
  }
  history.replaceState(null, "", `#${new URLSearchParams(choice)}`);
  return choice;
}
