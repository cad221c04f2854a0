import { request } from "./api.js";

const RETRY_MS = [500, 1000, 2000, 5000];
// Signing in again or reloading cures 401 and 403, so those are kept like any outage.
const PASSING = new Set([0, 401, 403, 408, 429]);

/** Sends requests one at a time, in order, and keeps them through outages and reloads. */
export class Outbox {
  #letters;
  #sending = null;
  #wake = () => {};
  /** Why the first request is being retried, if it is. */
  trouble = null;

  constructor(owner, { onChange, onRefusal }) {
    this.prefix = `goldloop:outbox:${owner}:`;
    this.onChange = onChange;
    this.onRefusal = onRefusal;
    this.#letters = this.#stored();
    addEventListener("online", () => this.#wake());
  }

  get size() {
    return this.#letters.length;
  }

  /** `about` comes back with a refusal. */
  post(method, url, body, about) {
    const order = Math.max(Date.now(), (this.#letters.at(-1)?.order ?? 0) + 1);
    const letter = { order, method, url, body, about };
    this.#letters.push(letter);
    // A key for each, so that two tabs never write over one another.
    withStorage((storage) => storage.setItem(this.prefix + order, JSON.stringify(letter)));
    this.onChange();
    this.flush();
  }

  /** Resolves when nothing is left to send. */
  async flush() {
    if (this.size) await (this.#sending ??= this.#drain());
  }

  #stored() {
    const mine = (storage) =>
      Object.keys(storage)
        .filter((key) => key.startsWith(this.prefix))
        .map((key) => JSON.parse(storage.getItem(key)));
    return (withStorage(mine) ?? []).sort((a, b) => a.order - b.order);
  }

  async #drain() {
    while (this.size) {
      const letter = this.#letters[0];
      await this.#deliver(letter);
      this.#letters.shift();
      withStorage((storage) => storage.removeItem(this.prefix + letter.order));
      this.trouble = null;
      this.onChange();
    }
    this.#sending = null;
  }

  async #deliver({ method, url, body, about }) {
    for (let tries = 0; ; tries++) {
      try {
        return await request(method, url, body);
      } catch (error) {
        if (error.status < 500 && !PASSING.has(error.status)) return this.onRefusal(error, about);
        this.trouble = error;
        this.onChange();
      }
      await new Promise((wake) => {
        this.#wake = wake;
        setTimeout(wake, RETRY_MS[tries] ?? RETRY_MS.at(-1));
      });
    }
  }
}

function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    // Storage may be full or forbidden. The outbox then lasts as long as the page.
    return null;
  }
}
