import { projectApi, request } from "./api.js";
import { sleep } from "./dom.js";
import { _ } from "./words.js";

// Enough in hand that nobody waits, and few enough that a new round is felt soon.
const FULL = 6;
const LOW = 3;
const WAITING_MS = 1000;
const RESTING_MS = 10_000;

/** The assignments in hand, topped up in the background. */
export class Supply {
  assignments = [];
  state = "loading";
  message = "";
  #filling = false;

  /** `onWork` sees each reply before it is used; `isDone` knows what was decided meanwhile. */
  constructor(outbox, { leaseSeconds, onWork, onChange, isDone }) {
    Object.assign(this, { outbox, leaseSeconds, onWork, onChange, isDone });
  }

  /** Move on. After a long break, others may have the rest of the hand, so it is dropped. */
  next() {
    this.assignments = this.assignments.slice(1).filter((each) => !(each.until < Date.now()));
  }

  async fill() {
    if (this.#filling) return;
    this.#filling = true;
    while (this.assignments.length <= LOW) {
      const added = await this.#lease();
      this.onChange();
      if (added) continue;
      // The next answer asks again. With nothing to answer, keep asking.
      if (this.assignments.length) break;
      if (this.state === "ready") continue;
      const over = ["finished", "budget", "paused"].includes(this.state);
      await sleep(over || document.hidden ? RESTING_MS : WAITING_MS);
    }
    this.#filling = false;
  }

  async #lease() {
    // With nothing in hand, ask also for leases whose reply was lost. Unsent answers would look
    // like those, so they go first.
    const resume = !this.assignments.length;
    if (resume) await this.outbox.flush();
    try {
      const count = Math.max(FULL - this.assignments.length, 1);
      const work = await request("POST", `${projectApi()}/assignments`, { count, resume });
      await this.onWork(work);
      if (work.state === "paused") {
        // The server has taken back whatever was in hand.
        Object.assign(this, { assignments: [], state: work.state, message: work.message });
        return 0;
      }
      const added = work.assignments.filter((each) => this.#add(each)).length;
      // Items in hand count as out with others, so only an empty hand learns why there is no work.
      if (resume && !added) this.state = work.state === "ready" ? "waiting" : work.state;
      else this.state = "ready";
      this.message = added || resume ? work.message : "";
      return added;
    } catch (error) {
      this.state = "failed";
      this.message = error.status === 401 ? _("Reload the page to sign in again.") : error.message;
      return 0;
    }
  }

  #add(assignment) {
    if (this.isDone(assignment)) return false;
    // An item whose lease ran out can come back under a new one.
    const held = this.assignments.find((each) => each.item.id === assignment.item.id);
    // By this browser's clock, which may not agree with the server's.
    const until = Date.now() + 1000 * this.leaseSeconds;
    if (held) Object.assign(held, { id: assignment.id, until });
    else this.assignments.push({ ...assignment, until });
    return !held;
  }
}
