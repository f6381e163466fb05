// The pages of one queue: those already shown, and the next, which is fetched before it is asked for.

import { call } from "./tools.js";
import { pictureAddress } from "./viewer.js";

const MOST_SKIPPED = 20000;

export class Pages {
  constructor(choice, size) {
    Object.assign(this, { choice, size, shown: [], index: -1, coming: null });
  }

  get items() {
    return this.shown[this.index]?.items ?? [];
  }

  get reviewed() {
    return ["confirmed", "rejected", "unsure"].includes(this.choice.queue);
  }

  /** How many the queue held from this page on. */
  get left() {
    return this.shown[this.index]?.left ?? 0;
  }

  async forward() {
    if (this.index < this.shown.length - 1) return this.turnTo(this.index + 1);
    let page = await this.coming?.catch(() => null);
    // A short page may have grown, since a rejection brings up that day's next detection.
    if (!page || page.items.length < this.size) page = await this.fetch(false);
    if (this.index >= 0 && !this.items.length) this.shown.pop();
    this.index = this.shown.push(page) - 1;
    this.prefetch();
  }

  async turnTo(index) {
    this.index = Math.max(index, 0);
    await this.refresh();
  }

  /** Take in verdicts that were given or undone elsewhere. */
  async refresh() {
    const items = this.items;
    const fresh = await call("items", { ids: items.map((item) => item.id) });
    items.forEach((item, place) => Object.assign(item, fresh[place]));
  }

  prefetch() {
    this.coming = this.fetch(true);
    // One at a time, which leaves the server and the browser's few connections free for verdicts.
    const coming = this.coming;
    const load = async ({ items }) => {
      for (const item of items) {
        if (coming !== this.coming) return;
        item.preloaded = Object.assign(new Image(), { src: pictureAddress(item) });
        await item.preloaded.decode().catch(() => null);
      }
    };
    coming.then(load, () => null);
  }

  fetch(early) {
    // What is passed over stays behind, except in the sample, whose estimate waits for it.
    const past = this.choice.queue === "sample" ? [] : this.shown.flatMap((page) => page.items);
    const skip = [...past.filter((item) => this.reviewed || !item.verdict), ...(early ? this.shown.at(-1).items : [])];
    return call("page", { choice: this.choice, skip: skip.slice(-MOST_SKIPPED).map((item) => item.id) });
  }
}
