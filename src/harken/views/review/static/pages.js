// The pages of one queue: those already shown, and the next, which is fetched before it is asked for.

import { call } from "./tools.js";
import { pictureAddress } from "./viewer.js";

const MAX_SKIPPED = 20000;

export class Pages {
  /**
   * @param {QueueFilter} choice
   * @param {number} size How many items a full page has.
   */
  constructor(choice, size) {
    this.choice = choice;
    this.size = size;
    /** @type {Page[]} */
    this.shown = [];
    this.index = -1;
    /** @type {Promise<Page> | null} */
    this.upcoming = null;
  }

  get items() {
    return this.shown[this.index]?.items ?? [];
  }

  get reviewed() {
    return ["confirmed", "rejected", "unsure"].includes(this.choice.queue);
  }

  /** How many items the queue held, from this page onward. */
  get left() {
    return this.shown[this.index]?.left ?? 0;
  }

  async forward() {
    if (this.index < this.shown.length - 1) return this.turnTo(this.index + 1);
    let page = await this.upcoming?.catch(() => null);
    // A short prefetched page may be out of date, because a rejection brings up that day's next detection.
    if (!page || page.items.length < this.size) page = await this.fetch(false);
    if (this.index >= 0 && !this.items.length) this.shown.pop();
    this.index = this.shown.push(page) - 1;
    this.prefetch();
  }

  /** @param {number} index */
  async turnTo(index) {
    this.index = Math.max(index, 0);
    await this.refresh();
  }

  /** Reload the page's verdicts, which may have been given or undone elsewhere. */
  async refresh() {
    const items = this.items;
    const fresh = await call("items", { ids: items.map((item) => item.id) });
    for (const [index, item] of items.entries()) Object.assign(item, fresh[index]);
  }

  prefetch() {
    this.upcoming = this.fetch(true);
    const upcoming = this.upcoming;
    /**
     * Load pictures one at a time, which leaves the server and the browser's connections free for verdicts.
     * @param {Page} page
     */
    const load = async ({ items }) => {
      for (const item of items) {
        if (upcoming !== this.upcoming) return;
        item.preloaded = Object.assign(new Image(), { src: pictureAddress(item) });
        await item.preloaded.decode().catch(() => null);
      }
    };
    upcoming.then(load, () => null);
  }

  /** @param {boolean} early Whether the last page is still being reviewed, so that its items must be skipped. */
  fetch(early) {
    // Items that were passed over are not offered again, except in the sample, whose estimate needs them.
    const past = this.choice.queue === "sample" ? [] : this.shown.flatMap((page) => page.items);
    const skip = [
      ...past.filter((item) => this.reviewed || !item.verdict),
      ...(early ? (this.shown.at(-1)?.items ?? []) : []),
    ];
    return call("page", { choice: this.choice, skip: skip.slice(-MAX_SKIPPED).map((item) => item.id) });
  }
}
