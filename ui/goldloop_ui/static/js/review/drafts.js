import { byId } from "../dom.js";
import { Differences } from "./differences.js";

/** How a reviewer decides where an answer is put together: edit one draft, then confirm it. */
export class Drafts {
  // Right answers set aside while the draft becomes another.
  #kept = [];
  #stands = false;

  constructor(Widget, accept, onChange) {
    Object.assign(this, { Widget, onChange });
    this.widget = new Widget({
      root: byId("widget"),
      stage: byId("text"),
      onAnswer: (value) => accept(this.#with(value)),
      onDraft: () => {
        this.differences.draw();
        onChange();
      },
    });
    this.differences = new Differences(this.widget);
    byId("widget").before(this.differences.root);
    byId("confirm").after(this.widget.none);
    byId("exclude").after(this.widget.revert);
    this.widget.actions.remove();
  }

  /** What Enter would accept. It never says "none" of an item that nobody has answered. */
  get values() {
    const { draft } = this.widget;
    return draft.length || this.#stands ? this.#with(draft) : this.#kept;
  }

  get several() {
    return this.#kept.length > 0;
  }

  summary(value) {
    return this.Widget.summary(value);
  }

  show(item, standing, opinions) {
    this.#kept = standing.length > 1 ? standing : [];
    this.#stands = standing.length > 0;
    this.widget.show(item, [...standing, ...opinions.map(({ label }) => label)], standing);
    this.differences.show(opinions);
  }

  /** Set the draft aside as one right answer. If it already is, go back to a single answer. */
  toggleSeveral() {
    const more = this.#with(this.widget.draft);
    this.#kept = more.length > this.#kept.length ? more : [];
    this.onChange();
  }

  #with(value) {
    const isNew = this.#kept.every((each) => this.Widget.contrast(each, value, this.widget.item));
    return isNew ? [...this.#kept, value] : this.#kept;
  }
}
