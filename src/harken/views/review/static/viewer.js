// A spectrogram with its box: a plain Picture for the grid, and a Viewer that adds axes and sound.

import { element, request, showError } from "./tools.js";

export const settings = { whole: false, shift: true, autoplay: false };
/** @param {Item} item */
export const band = (item) => item.bands[+settings.whole];
/** @param {Item} item */
export const pictureAddress = (item, zoom = 0, large = false) =>
  `picture/${item.id}?zoom=${zoom}&whole=${settings.whole}&large=${large}`;

const sound = new Audio();
/** @type {Viewer | null} */
let playing = null;

/**
 * Return the box that a reviewer drew, or else the detection's own.
 * @param {Item} item
 * @returns {Box}
 */
export function boxOf(item) {
  return {
    start: item.box_start_s ?? item.start_s,
    end: item.box_end_s ?? item.end_s,
    low: item.low_hz ?? item.found_hz[0],
    high: item.high_hz ?? item.found_hz[1],
  };
}

export class Picture {
  constructor() {
    this.image = element("img");
    this.box = element("div", "box");
    this.fault = element("div", "fault");
    this.node = element("div", "picture", this.image, this.box, this.fault);
    Object.assign(this.image, { alt: "", draggable: false });
    this.image.onload = () => this.node.classList.add("loaded");
  }

  /** @param {Item} item */
  show(item, box = boxOf(item), zoom = 0, large = false) {
    const address = pictureAddress(item, zoom, large);
    if (address !== this.image.getAttribute("src")) {
      // Hide the old picture while the new one loads, so that it cannot be judged by mistake.
      this.node.classList.remove("loaded");
      this.image.onerror = () => {
        item.unreadable = true;
        request(address).catch((error) => (this.fault.textContent = error.message));
      };
      this.fault.textContent = "";
      this.image.src = address;
    }
    const [[first, last], [bottom, top]] = [item.views[zoom], band(item)];
    /** @type {(part: number, whole: number) => string} */
    const share = (part, whole) => `${100 * Math.max(part / whole, 0)}%`;
    this.box.classList.toggle("drawn", box.high !== null);
    Object.assign(this.box.style, {
      left: share(box.start - first, last - first),
      right: share(last - box.end, last - first),
      top: share(top - (box.high ?? top), top - bottom),
      bottom: share((box.low ?? bottom) - bottom, top - bottom),
    });
  }
}

export class Viewer {
  /**
   * @param {HTMLElement} node
   * @param {boolean} large
   */
  constructor(node, large) {
    this.picture = new Picture();
    this.large = large;
    /** @type {Item | null} */
    this.shown = null;
    this.zoom = 0;
    this.times = element("div", "times");
    this.pitches = element("div", "pitches");
    this.head = element("div", "head");
    this.unit = element("span", "unit");
    this.speed = element("span", "speed");
    this.picture.node.append(this.head, this.speed);
    node.append(this.pitches, this.picture.node, this.unit, this.times);
  }

  get item() {
    if (!this.shown) throw new Error("No detection is shown.");
    return this.shown;
  }

  /**
   * @param {Item} item
   * @param {Box} [box]
   */
  show(item, box, zoom = 0) {
    if (playing === this && (item.id !== this.item.id || zoom !== this.zoom)) stop();
    [this.shown, this.zoom] = [item, zoom];
    this.picture.show(item, box, zoom, this.large);
    const [bottom, top, speed] = band(item);
    const scale = top >= 2000 ? 1000 : 1;
    this.unit.textContent = scale > 1 ? "kHz" : "Hz";
    this.times.replaceChildren(...ticks(...item.views[zoom], this.large ? 10 : 5, "left", " s"));
    this.pitches.replaceChildren(...ticks(bottom / scale, top / scale, this.large ? 8 : 5, "bottom", ""));
    const shifted = speed > 1 ? `Plays ${speed}× faster` : `Plays ${Math.round(1 / speed)}× slower`;
    this.speed.textContent = speed === 1 ? "" : settings.shift ? shifted : "Plays at true speed";
  }

  /**
   * Return the time and frequency under the pointer.
   * @param {PointerEvent} event
   */
  at(event) {
    const frame = this.picture.node.getBoundingClientRect();
    /** @type {(range: number[], share: number) => number} */
    const within = ([low, high], share) => low + (high - low) * Math.min(Math.max(share, 0), 1);
    return [
      within(this.item.views[this.zoom], (event.clientX - frame.left) / frame.width),
      within(band(this.item), (frame.bottom - event.clientY) / frame.height),
    ];
  }

  play() {
    stop();
    playing = this;
    sound.src = `sound/${this.item.id}?zoom=${this.zoom}&whole=${settings.whole}&shift=${settings.shift}`;
    sound.play().catch((error) => error.name === "NotSupportedError" && showError("This sound cannot be played."));
  }

  toggle() {
    playing === this ? stop() : this.play();
  }
}

export function stop() {
  sound.pause();
  playing = null;
  document.querySelector(".playing")?.classList.remove("playing");
}

sound.onended = stop;
sound.onplaying = function follow() {
  if (!playing) return;
  playing.head.classList.add("playing");
  playing.head.style.left = `${(100 * sound.currentTime) / sound.duration}%`;
  requestAnimationFrame(follow);
};

/**
 * Make the labels of an axis, at about `most` round values or fewer.
 * @param {number} low
 * @param {number} high
 * @param {number} most
 * @param {"left" | "bottom"} side The CSS property that positions them.
 * @param {string} unit
 */
function ticks(low, high, most, side, unit) {
  const power = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = power * ([1, 2, 5].find((times) => (high - low) / (power * times) <= most + 0.5) ?? 10);
  const labels = [];
  for (let index = Math.ceil(low / step); index * step <= high + step / 1e3; index++) {
    const label = element("span", "", `${+(index * step).toFixed(6)}${unit}`);
    label.style[side] = `${(100 * (index * step - low)) / (high - low)}%`;
    labels.push(label);
  }
  return labels;
}
