// Ask for another label, among thousands of classes or as a new one.

import { $, common, element, inFull } from "./tools.js";

const MOST = 8;
const fold = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

/** Resolves to the label, or to null. One that is chosen moves to the front of `labels`. */
export function askLabel(labels) {
  const [dialog, input] = [$("#naming"), $("#typed")];
  const [folded, short] = [labels.map(fold), labels.map(common).map(fold)];
  let [offers, place] = [[], 0];
  return new Promise((resolve) => {
    const finish = (label) => {
      if (labels.includes(label)) labels.splice(labels.indexOf(label), 1);
      labels.unshift(label);
      resolve(label);
      dialog.close();
    };
    const draw = () => {
      const rows = offers.map((label, index) => {
        const row = element("li", "", inFull(label), labels.includes(label) ? "" : element("small", "", "new label"));
        return Object.assign(row, { role: "option", ariaSelected: index === place, onclick: () => finish(label) });
      });
      $("#offers").replaceChildren(...rows);
    };
    input.oninput = () => {
      const typed = input.value.replaceAll(";", " ").trim();
      const [wanted, words] = [fold(typed), fold(typed).split(/\s+/)];
      const exact = (index) => folded[index] === wanted || short[index] === wanted;
      const found = [...folded.keys()].filter((index) => words.every((word) => folded[index].includes(word)));
      offers = found.sort((a, b) => exact(b) - exact(a)).slice(0, MOST).map((index) => labels[index]);
      if (typed && !found.some(exact)) offers.push(typed);
      place = 0;
      draw();
    };
    input.onkeydown = (event) => {
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (event.isComposing || !offers.length || !(step || event.key === "Enter")) return;
      event.preventDefault();
      event.stopPropagation();
      if (!step) return finish(offers[place]);
      place = (place + step + offers.length) % offers.length;
      draw();
    };
    dialog.oncancel = () => resolve(null);
    input.value = "";
    input.oninput();
    dialog.showModal();
  });
}
