// Calls to the server, and helpers that every part of the page uses.
// Text from a survey is only ever inserted as text, never as markup.

/**
 * Find an element that index.html must have, and check its type.
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} within
 */
export function find(selector, type, within = document) {
  const found = within.querySelector(selector);
  if (!(found instanceof type)) throw new Error(`The page has no ${selector}.`);
  return found;
}

/** @type {(selector: string, within?: ParentNode) => HTMLElement} */
export const $ = (selector, within) => find(selector, HTMLElement, within);

/** @param {number} value */
export const number = (value) => value.toLocaleString("en");
/** @param {number} share */
export const percent = (share) => `${Math.round(100 * share)}%`;
/** @type {(value: number, noun: string) => string} */
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
/** @param {number} hz */
export const hertz = (hz) => (hz >= 1000 ? `${+(hz / 1000).toFixed(2)} kHz` : `${+hz.toFixed(1)} Hz`);
/** @param {number} value */
export const score = (value) => (value >= 0.99 && value < 1 ? Math.min(value, 0.999).toFixed(3) : value.toFixed(2));

/**
 * Drop the scientific name from a label in BirdNET's form, "Genus species_Common name".
 * @param {string} label
 */
export const commonName = (label) => label.replace(/^\p{Lu}\p{Ll}+ [^_]+_(?=.)/u, "") || "No label";
/** @param {string} label */
export const fullName = (label) =>
  label && commonName(label) !== label ? `${commonName(label)} (${label.split("_")[0]})` : commonName(label);

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {(Node | string)[]} children
 */
export function element(tag, className = "", ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/**
 * Fetch an address, and throw an error that the reviewer can read if that fails.
 * @param {string} address
 * @param {RequestInit} [options]
 */
export async function request(address, options) {
  const response = await fetch(address, options).catch(() => {
    throw new Error("Harken is not running. Start harken review again, and open the address that it prints.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/**
 * @template {keyof Endpoints} Name
 * @param {Name} name
 * @param {Endpoints[Name]["request"]} body
 * @returns {Promise<Endpoints[Name]["response"]>}
 */
export async function call(name, body) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return (await request(`api/${name}`, options)).json();
}

/**
 * Show an error message, or hide it if `text` is empty.
 * @param {string} text
 */
export function showError(text) {
  $("#error").textContent = text;
  $("#error").togglePopover(false); // Reopening puts it on top of any open dialog.
  $("#error").togglePopover(Boolean(text));
}
