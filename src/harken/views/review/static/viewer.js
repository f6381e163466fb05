// A spectrogram with its box, alone for the grid or with axes and sound.

import { $, element, request, trouble } from "./tools.js";

export const settings = { whole: false, shift: true, autoplay: false };
export const band = (item) => item.bands[+settings.whole];
export const pictureAddress = (item, zoom = 0, large = false) =>
  `picture/${item.id}?zoom=${zoom}&whole=${settings.whole}&large=${large}`;

const sound = new Audio();
let playing = null;

/** The box that a reviewer drew, or else the detection's. One without a band has null for it. */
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
    [this.image, this.box, this.fault] = [element("img"), element("div", "box"), element("div", "fault")];
    this.node = element("div", "picture", this.image, this.box, this.fault);
    Object.assign(this.image, { alt: "", draggable: false });
    this.image.onload = () => this.node.classList.add("loaded");
  }

  show(item, box = boxOf(item), zoom = 0, large = false) {
    const address = pictureAddress(item, zoom, large);
    if (address !== this.image.getAttribute("src")) {
      // An old picture must never be judged in place of the one that is on its way.
      this.node.classList.remove("loaded");
      this.image.onerror = () => {
        item.unreadable = true;
        request(address).catch((error) => (this.fault.textContent = error.message));
      };
      this.fault.textContent = "";
      this.image.src = address;
    }
    const [[first, last], [bottom, top]] = [item.views[zoom], band(item)];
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
  constructor(node, large) {
    [this.picture, this.large] = [new Picture(), large];
    [this.times, this.pitches, this.head] = ["times", "pitches", "head"].map((name) => element("div", name));
    [this.unit, this.speed] = [element("span", "unit"), element("span", "speed")];
    this.picture.node.append(this.head, this.speed);
    node.append(this.pitches, this.picture.node, this.unit, this.times);
  }

  show(item, box, zoom = 0) {
    if (playing === this && (item.id !== this.item.id || zoom !== this.zoom)) stop();
    [this.item, this.zoom] = [item, zoom];
    this.picture.show(item, box, zoom, this.large);
    const [bottom, top, speed] = band(item);
    const scale = top >= 2000 ? 1000 : 1;
    this.unit.textContent = scale > 1 ? "kHz" : "Hz";
    this.times.replaceChildren(...ticks(...item.views[zoom], this.large ? 10 : 5, "left", " s"));
    this.pitches.replaceChildren(...ticks(bottom / scale, top / scale, this.large ? 8 : 5, "bottom", ""));
    const shifted = speed > 1 ? `Plays ${speed}× faster` : `Plays ${Math.round(1 / speed)}× slower`;
    this.speed.textContent = speed === 1 ? "" : settings.shift ? shifted : "Plays at true speed";
  }

  /** The time and frequency under the pointer. */
  at(event) {
    const frame = this.picture.node.getBoundingClientRect();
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
    sound.play().catch((error) => error.name === "NotSupportedError" && trouble("This sound cannot be played."));
  }

  toggle() {
    playing === this ? stop() : this.play();
  }
}

export function stop() {
  sound.pause();
  playing = null;
  $(".playing")?.classList.remove("playing");
}

sound.onended = stop;
sound.onplaying = function follow() {
  if (!playing) return;
  playing.head.classList.add("playing");
  playing.head.style.left = `${(100 * sound.currentTime) / sound.duration}%`;
  requestAnimationFrame(follow);
};

function ticks(low, high, most, side, unit) {
  const power = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = power * [1, 2, 5, 10].find((times) => (high - low) / (power * times) <= most + 0.5);
  const marks = [];
  for (let index = Math.ceil(low / step); index * step <= high + step / 1e3; index++) {
    marks.push(element("span", "", `${+(index * step).toFixed(6)}${unit}`));
    marks.at(-1).style[side] = `${(100 * (index * step - low)) / (high - low)}%`;
  }
  return marks;
}
