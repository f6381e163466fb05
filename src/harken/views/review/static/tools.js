// Calls to the server, and small things that every part of the page uses.
// Text from a survey only ever goes into the page as text, never as markup.

export const $ = (selector, within = document) => within.querySelector(selector);
export const number = (value) => value.toLocaleString("en");
export const percent = (share) => `${Math.round(100 * share)}%`;
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const hertz = (hz) => (hz >= 1000 ? `${+(hz / 1000).toFixed(2)} kHz` : `${+hz.toFixed(1)} Hz`);
export const score = (value) => (value >= 0.99 && value < 1 ? Math.min(value, 0.999).toFixed(3) : value.toFixed(2));

/** A label as people say it: BirdNET's are "Genus species_Common name". */
export const common = (label) => label.replace(/^\p{Lu}\p{Ll}+ [^_]+_(?=.)/u, "") || "No label";
export const inFull = (label) =>
  label && common(label) !== label ? `${common(label)} (${label.split("_")[0]})` : common(label);

export function element(tag, className = "", ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

export async function request(address, options) {
  const answer = await fetch(address, options).catch(() => {
    throw new Error("Harken is not running. Start harken review again, and open the address that it prints.");
  });
  if (!answer.ok) throw new Error(await answer.text());
  return answer;
}

export async function call(name, body = {}) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return (await request(`api/${name}`, options)).json();
}

export function trouble(text) {
  $("#trouble").textContent = text;
  $("#trouble").togglePopover(false); // Shown afresh, so that it lies over any dialog.
  $("#trouble").togglePopover(Boolean(text));
}
