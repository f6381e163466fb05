// The dialog that asks for another label: one of perhaps thousands of classes, or a new one.

import { $, commonName, element, find, fullName } from "./tools.js";

const MAX_OFFERS = 8;
/**
 * Remove accents and case, for matching.
 * @param {string} text
 */
const fold = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

/**
 * Resolve to the chosen label, or to null if the dialog is cancelled. The label moves to the front of `labels`.
 * @param {string[]} labels
 * @returns {Promise<string | null>}
 */
export function askLabel(labels) {
  const [dialog, input] = [find("#naming", HTMLDialogElement), find("#typed", HTMLInputElement)];
  const [folded, short] = [labels.map(fold), labels.map(commonName).map(fold)];
  /** @type {string[]} */
  let offers = [];
  let selected = 0;
  return new Promise((resolve) => {
    /** @param {string} label */
    const finish = (label) => {
      if (labels.includes(label)) labels.splice(labels.indexOf(label), 1);
      labels.unshift(label);
      resolve(label);
      dialog.close();
    };
    const draw = () => {
      const rows = offers.map((label, index) => {
        const row = element("li", "", fullName(label), labels.includes(label) ? "" : element("small", "", "new label"));
        return Object.assign(row, { role: "option", ariaSelected: index === selected, onclick: () => finish(label) });
      });
      $("#offers").replaceChildren(...rows);
    };
    const search = () => {
      const typed = input.value.replaceAll(";", " ").trim();
      const [wanted, words] = [fold(typed), fold(typed).split(/\s+/)];
      /** @param {number} index */
      const exact = (index) => folded[index] === wanted || short[index] === wanted;
      const found = [...folded.keys()].filter((index) => words.every((word) => folded[index].includes(word)));
      offers = found
        .sort((a, b) => Number(exact(b)) - Number(exact(a)))
        .slice(0, MAX_OFFERS)
        .map((index) => labels[index]);
      if (typed && !found.some(exact)) offers.push(typed);
      selected = 0;
      draw();
    };
    input.onkeydown = (event) => {
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (event.isComposing || !offers.length || !(step || event.key === "Enter")) return;
      event.preventDefault();
      event.stopPropagation();
      if (!step) return finish(offers[selected]);
      selected = (selected + step + offers.length) % offers.length;
      draw();
    };
    dialog.oncancel = () => resolve(null);
    input.value = "";
    input.oninput = search;
    search();
    dialog.showModal();
  });
}
