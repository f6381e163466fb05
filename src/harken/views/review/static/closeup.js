// The dialog with a large view of one detection, which shows more context and lets the reviewer adjust its box.

import { $, find, hertz } from "./tools.js";
import { band, boxOf, stop, Viewer } from "./viewer.js";

const STEPS = 80;
const dialog = find("#closeup", HTMLDialogElement);
const viewer = new Viewer($(".viewer", dialog), true);

export const closeup = {
  viewer,
  /**
   * The box as edited here, or null if it is unchanged. It is saved with the next verdict.
   * @type {Box | null}
   */
  box: null,

  get open() {
    return dialog.open;
  },

  /** @param {Item} item */
  show(item, zoom = viewer.zoom) {
    if (!dialog.open) {
      this.box = null;
      stop();
      dialog.showModal();
      dialog.focus();
    }
    const box = this.box ?? boxOf(item);
    viewer.show(item, box, zoom);
    const pitch = box.low === null || box.high === null ? "" : `, ${hertz(box.low)} to ${hertz(box.high)}`;
    const digits = box.end - box.start < 0.5 ? 3 : 2;
    const span = `${box.start.toFixed(digits)} to ${box.end.toFixed(digits)} s`;
    $("#measures").textContent = `Box: ${span}${pitch}${this.box ? " (not saved yet)" : ""}`;
  },

  close() {
    stop();
    dialog.close();
  },

  /**
   * Move the box's start or bottom by a number of steps, or with `far` its end or top.
   * @param {number} across
   * @param {number} up
   * @param {boolean} far
   */
  nudge(across, up, far) {
    const [[first, last], [bottom, top]] = [viewer.item.views[viewer.zoom], band(viewer.item)];
    const box = { ...(this.box ?? boxOf(viewer.item)) };
    /** @type {(edges: Span, by: number, limits: Span) => Span} */
    const move = ([lower, upper], by, [least, most]) => {
      const step = (most - least) / STEPS;
      if (far) return [lower, Math.min(Math.max(upper + by * step, lower + step), most)];
      return [Math.max(Math.min(lower + by * step, upper - step), least), upper];
    };
    if (across) [box.start, box.end] = move([box.start, box.end], across, [first, last]);
    if (up) [box.low, box.high] = move([box.low ?? bottom, box.high ?? top], 2 * up, [bottom, top]);
    this.box = box;
    this.show(viewer.item);
  },
};

dialog.oncancel = stop;
viewer.picture.node.onpointerdown = (down) => {
  const [node, [time, hz]] = [viewer.picture.node, viewer.at(down)];
  node.setPointerCapture(down.pointerId);
  node.onlostpointercapture = () => (node.onpointermove = null);
  node.onpointermove = (event) => {
    const [toTime, toHz] = viewer.at(event);
    if (toTime === time || toHz === hz || Math.abs(event.clientX - down.clientX) < 4) return;
    const [start, end, low, high] = [
      [time, toTime],
      [hz, toHz],
    ].flatMap((pair) => pair.sort((a, b) => a - b));
    closeup.box = { start, end, low, high };
    closeup.show(viewer.item);
  };
};
