import { _ } from "../words.js";
import { areMany } from "./class-picker.js";
import { Composer, without } from "./composer.js";

const DEEPEST_INDENT = 3;

/** Each class followed by its children. */
function asTree(classes) {
  const children = Map.groupBy(classes, (each) => each.parent ?? null);
  const under = (name, depth) =>
    (children.get(name) ?? []).flatMap((each) => [
      { ...each, attributes: { "data-depth": Math.min(depth, DEEPEST_INDENT) } },
      ...under(each.name, depth + 1),
    ]);
  return under(null, 0);
}

/** Ticks any number of classes. A child ticks its parent, and a parent takes its children with it. */
export class MultiLabel extends Composer {
  static field = "labels";
  static none = _("None of these");
  static toMarks = (value) => value.map((label) => ({ label }));
  static toValue = (marks) => marks.map(({ label }) => label);
  static clash = (a, b) => a.label === b.label;
  static describe = (value) => value.join(", ") || this.none;
  static summary = this.describe;
  static absence = ([{ label }]) => _("Not %(label)s", { label });

  constructor(parts) {
    super(parts);
    this.picker.toggles = true;
    this.picker.root.classList.add("ticks");
  }

  setGuide({ classes }) {
    this.parents = new Map(classes.map(({ name, parent }) => [name, parent]));
    // A few classes keep their order, which gives them their digits.
    super.setGuide({ classes: areMany(classes) ? asTree(classes) : classes });
  }

  choose(label) {
    const mark = [{ label }];
    this.settle(mark, without(mark, this.marks));
  }

  /** Of the marks in `disputed`, keep those that are `chosen`. */
  settle(disputed, chosen) {
    const dropped = MultiLabel.toValue(without(disputed, chosen));
    const stays = ({ label }) => !this.#line(label).some((name) => dropped.includes(name));
    this.change([...this.marks.filter(stays), ...chosen]);
  }

  tidy(marks) {
    const ticked = new Set(marks.flatMap(({ label }) => this.#line(label)));
    return MultiLabel.toMarks(
      this.classes.map(({ name }) => name).filter((name) => ticked.has(name)),
    );
  }

  draw() {
    super.draw();
    this.picker.mark(this.draft);
  }

  /** A class and its ancestors. */
  #line(name) {
    return name ? [name, ...this.#line(this.parents.get(name))] : [];
  }
}
