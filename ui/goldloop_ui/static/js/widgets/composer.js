import { element, keyButton } from "../dom.js";
import { _, filled } from "../words.js";
import { ClassPicker } from "./class-picker.js";

export const sameMark = (a, b) => a.label === b.label && a.start === b.start && a.end === b.end;
export const without = (marks, others) =>
  marks.filter((mark) => !others.some((other) => sameMark(mark, other)));
export const sameMarks = (a, b) => a.length === b.length && !without(a, b).length;

/**
 * A widget whose answer is put together from marks, { label, start?, end? }, and then sent.
 * A task supplies `none`, `toMarks`, `toValue`, `clash`, `summary` and `absence` on its class,
 * and `choose`, `settle` and `tidy` on its widget.
 */
export class Composer {
  marks = [];
  #earlier = [];
  #offered = [];
  #ids = new Map();

  static contrast(value, other, item) {
    const [marks, others] = [value, other].map(this.toMarks);
    const words = (change, some) =>
      some.length && filled(change, { answer: this.describe(this.toValue(some), item) }).join("");
    const added = words(_("adds %(answer)s"), without(marks, others));
    const dropped = words(_("drops %(answer)s"), without(others, marks));
    return [added, dropped].filter(Boolean).join(_("; "));
  }

  /** With `onDraft`, the caller has its own button to send the draft. */
  constructor({ root, onAnswer, onDraft }) {
    Object.assign(this, { root, onDraft, task: this.constructor });
    this.picker = new ClassPicker({ root: element("div"), onAnswer: (name) => this.choose(name) });
    // The second half of a double click would land on an item that nobody has read.
    const send = (value) => (event) => event.detail !== 2 && onAnswer(value());
    this.submit = keyButton("Enter", "", { class: "primary", click: send(() => this.draft) });
    this.revert = keyButton(
      "Undo",
      _("Undo edit"),
      { class: "plain", click: () => this.#revert() },
      "Ctrl Z",
    );
    this.none = keyButton("0", this.task.none, { click: send(() => []) });
    this.actions = element(
      "div",
      { class: "actions" },
      !onDraft && this.submit,
      this.none,
      this.revert,
    );
    root.classList.add("composer");
    root.replaceChildren(this.picker.root, this.actions);
  }

  get draft() {
    return this.task.toValue(this.marks);
  }

  setGuide(guide) {
    this.classes = guide.classes;
    for (const { name, id } of this.classes) this.#ids.set(name, id);
    this.picker.setGuide(guide);
    const taken = this.picker.root.querySelector("[data-key='0']");
    this.none.dataset.key = this.none.firstElementChild.textContent = taken ? "*" : "0";
    if (this.item) this.#set(this.marks);
  }

  /** The draft starts as the answer that stands, or else as the first suggestion. */
  show(item, suggestions = [], marked = []) {
    this.item = item;
    this.#earlier = [];
    this.#offered = suggestions.flatMap(this.task.toMarks).map(({ label }) => label);
    this.picker.show(item);
    this.#set(this.task.toMarks(marked[0] ?? suggestions[0] ?? []));
  }

  focus() {
    this.picker.focus();
  }

  change(marks) {
    this.#earlier.push(this.marks);
    this.#set(marks);
  }

  /** Show on the item where its answers differ: a list of marks for each difference. */
  point(_differences, _current) {}

  draw() {
    // A stray Enter must not say "none".
    this.submit.disabled = !this.marks.length;
    this.submit.lastElementChild.textContent = this.marks.length
      ? _("Submit %(answer)s", { answer: this.task.summary(this.draft) })
      : _("Submit");
    this.revert.hidden = !this.#earlier.length;
  }

  #revert() {
    this.#set(this.#earlier.pop());
  }

  #set(marks) {
    // Suggestions in hand may name a class that has since been renamed.
    const names = new Map(this.classes.map(({ id, name }) => [id, name]));
    const current = marks.map((mark) => ({ ...mark, label: names.get(this.#ids.get(mark.label)) }));
    this.marks = this.tidy(current.filter(({ label }) => label !== undefined));
    // A class keeps its digit for as long as the card is shown.
    this.#offered = [...new Set([...this.#offered, ...this.marks.map(({ label }) => label)])];
    this.picker.suggest(this.#offered);
    this.draw();
    this.onDraft?.();
  }
}
