import { element, keyButton } from "../dom.js";
import { _ } from "../words.js";

const KEYS = [",", ".", "/", ";"];

/** Switches for what an answer says besides its class. They are set before the class is chosen. */
export class Slots {
  #on = new Set();
  #classes = new Map();

  constructor(before) {
    this.root = element("div", { class: "actions slots", role: "group", "aria-label": _("Slots") });
    before.before(this.root);
  }

  setGuide(guide) {
    // Classes share a slot however each spells it, and the first spelling stands.
    const spelt = guide.classes.flatMap(({ slots }) => slots);
    const usual = (name) => spelt.find((each) => each.toLowerCase() === name.toLowerCase());
    const classes = guide.classes.map((each) => ({ ...each, slots: each.slots.map(usual) }));
    this.#classes = new Map(classes.map((each) => [each.name, each]));
    const button = (name, place) => {
      const owners = classes.filter(({ slots }) => slots.includes(name)).map((each) => each.name);
      const click = () => this.show(this.#on.delete(name) ? this.#on : this.#on.add(name));
      const title = _("For %(classes)s", { classes: owners.join(", ") });
      const attributes = { "data-slot": name, title, click };
      return keyButton(KEYS[place] ?? "", name, attributes);
    };
    this.root.replaceChildren(...[...new Set(classes.flatMap(({ slots }) => slots))].map(button));
    this.root.hidden = !this.root.children.length;
    this.show(this.#on);
  }

  show(slots) {
    this.#on = new Set(slots ?? []);
    for (const each of this.root.children) each.ariaPressed = this.#on.has(each.dataset.slot);
  }

  /** What to send with these answers: the slots that are on, of those that their classes have. */
  of(values) {
    const theirs = (each) => (each ? [...each.slots, ...theirs(this.#classes.get(each.parent))] : []);
    const offered = new Set(values.flat().flatMap((name) => theirs(this.#classes.get(name))));
    return offered.size ? [...offered].filter((name) => this.#on.has(name)) : null;
  }
}

export const withSlots = (words, slots) => (slots?.length ? `${words} (${slots.join(", ")})` : words);
