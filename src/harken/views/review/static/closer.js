// A closer look at one detection: more context, and the box.

import { $, hertz } from "./tools.js";
import { Viewer, band, boxOf, stop } from "./viewer.js";

const STEPS = 80;
const dialog = $("#closer");
const viewer = new Viewer($(".viewer", dialog), true);

export const closer = {
  viewer,
  /** The box as it has been changed here, or null. It is stored with the next verdict. */
  box: null,

  get open() {
    return dialog.open;
  },

  show(item, zoom = viewer.zoom) {
    if (!dialog.open) {
      this.box = null;
      stop();
      dialog.showModal();
      dialog.focus();
    }
    const box = this.box ?? boxOf(item);
    viewer.show(item, box, zoom);
    const pitch = box.high === null ? "" : `, ${hertz(box.low)} to ${hertz(box.high)}`;
    const digits = box.end - box.start < 0.5 ? 3 : 2;
    const span = `${box.start.toFixed(digits)} to ${box.end.toFixed(digits)} s`;
    $("#measures").textContent = `Box: ${span}${pitch}${this.box ? " (not saved yet)" : ""}`;
  },

  close() {
    stop();
    dialog.close();
  },

  /** Move the start or the bottom, or with `far` the end or the top. */
  nudge(across, up, far) {
    const [[first, last], [bottom, top]] = [viewer.item.views[viewer.zoom], band(viewer.item)];
    const box = { ...(this.box ?? boxOf(viewer.item)) };
    const move = (near, other, by, least, most) => {
      const step = (most - least) / STEPS;
      if (far) box[other] = Math.min(Math.max(box[other] + by * step, box[near] + step), most);
      else box[near] = Math.max(Math.min(box[near] + by * step, box[other] - step), least);
    };
    if (across) move("start", "end", across, first, last);
    if (up) {
      Object.assign(box, { low: box.low ?? bottom, high: box.high ?? top });
      move("low", "high", 2 * up, bottom, top);
    }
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
    const [start, end, low, high] = [[time, toTime], [hz, toHz]].flatMap((pair) => pair.sort((a, b) => a - b));
    closer.box = { start, end, low, high };
    closer.show(viewer.item);
  };
};
