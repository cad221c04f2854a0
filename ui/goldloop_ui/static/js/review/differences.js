import { element, keyButton } from "../dom.js";
import { sameMarks, without } from "../widgets/composer.js";
import { ngettext } from "../words.js";

// Digits and letters already choose classes. These lie side by side, and no search starts with one.
const KEYS = [",", ".", "/", ";"];

/** The marks that not every source made, in groups that have to be decided together. */
function disputes(answers, clash) {
  const distinct = answers.reduce((all, marks) => [...all, ...without(marks, all)], []);
  const disputed = distinct.filter((mark) =>
    answers.some((marks) => without([mark], marks).length),
  );
  const groups = [];
  for (const mark of disputed.sort((a, b) => a.start - b.start || 0)) {
    if (groups.at(-1)?.some((each) => clash(each, mark))) groups.at(-1).push(mark);
    else groups.push([mark]);
  }
  return groups;
}

/** What each source has in a group: every version once, with its sources. An empty one is last. */
function versions(group, opinions) {
  const found = [];
  for (const { source, marks } of opinions) {
    const own = without(group, without(group, marks));
    const same = found.find((each) => sameMarks(each.marks, own));
    if (same) same.sources.push(source);
    else found.push({ marks: own, sources: [source] });
  }
  return found.sort((a, b) => !a.marks.length - !b.marks.length);
}

/** Where the answers to an item differ. The keys settle one difference, and move to the next. */
export class Differences {
  #rows = [];
  #current = 0;

  constructor(widget) {
    this.widget = widget;
    this.title = element("h2");
    this.list = element("ol");
    this.root = element(
      "section",
      { id: "differences", class: "differences" },
      this.title,
      this.list,
    );
  }

  /** `opinions` are { source, label }. */
  show(opinions) {
    const { toMarks, clash } = this.widget.task;
    const said = opinions.map(({ source, label }) => ({ source, marks: toMarks(label) }));
    const groups = disputes(
      said.map(({ marks }) => marks),
      clash,
    );
    this.#rows = groups.map((group) => ({
      group,
      versions: versions(group, said),
      settled: false,
    }));
    this.#goTo(0);
  }

  draw() {
    const count = this.#rows.length;
    const settled = this.#rows.filter((row) => row.settled).length;
    this.root.hidden = !count;
    this.title.textContent = ngettext(
      "%(num)s difference, %(settled)s settled",
      "%(num)s differences, %(settled)s settled",
      count,
      { settled },
    );
    this.list.replaceChildren(...this.#rows.map((row, place) => this.#row(row, place)));
  }

  #goTo(place) {
    this.#current = place;
    this.widget.point(
      this.#rows.map(({ group }) => group),
      this.#rows[place]?.group,
    );
    this.draw();
    this.list.scrollTop = this.list.children[place - 1]?.offsetTop ?? 0;
  }

  #row(row, place) {
    const { task, item, marks } = this.widget;
    const current = place === this.#current;
    const held = marks.filter((mark) => row.group.some((each) => task.clash(each, mark)));
    const button = (version, rank) => {
      const click = () => {
        row.settled = true;
        this.widget.settle(row.group, version.marks);
        this.#goTo((place + 1) % this.#rows.length);
      };
      const words = version.marks.length
        ? task.describe(task.toValue(version.marks), item)
        : task.absence(row.group, item);
      const face = element(
        "span",
        { class: "grow" },
        element("bdi", { class: "name" }, words),
        element("small", {}, version.sources.join(", ")),
      );
      const holds = sameMarks(held, version.marks);
      const attributes = { class: holds && "marked", "aria-pressed": String(holds), click };
      return keyButton((current && KEYS[rank]) || "", face, attributes);
    };
    return element("li", { "aria-current": current }, ...row.versions.map(button));
  }
}
