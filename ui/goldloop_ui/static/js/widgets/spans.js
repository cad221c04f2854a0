import { element, keyButton } from "../dom.js";
import { inIme, keepsKeys } from "../keys.js";
import { _, filled, ngettext, quoted } from "../words.js";
import { Composer } from "./composer.js";
import { overlap, union } from "./letters.js";
import { MarkedText, hueOf } from "./marked-text.js";
import { SpanSelection } from "./span-selection.js";

const ACROSS = { ArrowLeft: -1, ArrowRight: 1 };
const DOWN = { ArrowUp: -1, ArrowDown: 1 };
const HOW = _("Drag over words, or use the arrows and Shift. Then choose a class.");
const EDGES = {
  start: { title: _("Start"), left: _("Move the start left"), right: _("Move the start right") },
  end: { title: _("End"), left: _("Move the end left"), right: _("Move the end right") },
};

/** Marks stretches of the text: select one, then choose its class. */
export class Spans extends Composer {
  static field = "spans";
  static none = _("No spans");
  static toMarks = (value) => value;
  static toValue = (marks) => marks;
  static clash = overlap;
  static summary = ({ length }) =>
    length ? ngettext("%(num)s span", "%(num)s spans", length) : this.none;
  static absence = (marks, item) =>
    _("No span at “%(text)s”", { text: new MarkedText(null, item).slice(marks.reduce(union)) });

  static describe(value, item) {
    const text = new MarkedText(null, item);
    return value.map((span) => `${text.slice(span)} (${span.label})`).join(", ") || Spans.none;
  }

  static decorate(place, item, value, { classes }) {
    new MarkedText(place, item).draw(value, classes);
  }

  #zones = [];

  constructor(parts) {
    super(parts);
    const { root, stage } = parts;
    this.selection = new SpanSelection(stage, {
      spans: () => this.marks,
      isActive: () => root.checkVisibility(),
      onChange: () => this.#drawSelection(),
      onDrop: () => this.#dropped(),
    });
    stage.classList.add("marking");
    // The whole text would be read out again at every edit.
    stage.removeAttribute("aria-live");
    this.status = element("p", { class: "selected", role: "status" });
    const small = (click) => ({ class: "small", click });
    this.remove = keyButton(
      "Backspace Delete",
      _("Remove"),
      small(() => this.#remove()),
      "⌫",
    );
    this.exact = keyButton(
      "=",
      _("By character"),
      small(() => this.#toggleExact()),
    );
    this.exact.ariaPressed = false;
    this.edges = [
      this.#edgeTools("start", "Alt+Shift"),
      this.#edgeTools("end", "Alt"),
    ];
    const tools = element("div", { class: "row" }, ...this.edges, this.remove, this.exact);
    root.prepend(element("div", { class: "span-tools" }, this.status, tools));
    document.addEventListener("keydown", (event) => this.#steer(event), { capture: true });
    document.addEventListener("copy", (event) => this.#copy(event));
  }

  setGuide({ classes }) {
    const tinted = (each) => ({ ...each, attributes: { "data-hue": hueOf(classes, each.name) } });
    super.setGuide({ classes: classes.map(tinted) });
  }

  show(item, suggestions, marked) {
    this.#zones = [];
    this.selection.show(item);
    super.show(item, suggestions, marked);
  }

  /** The selection becomes a span, in place of any that it overlaps. */
  choose(label) {
    const { range } = this.selection;
    if (range) this.settle([range], [{ ...range, label }]);
    else this.status.replaceChildren(element("strong", {}, _("Select some words first.")), " ", HOW);
  }

  settle(disputed, chosen) {
    const clear = (span) => !disputed.some((each) => overlap(each, span));
    this.change([...this.marks.filter(clear), ...chosen]);
  }

  tidy(marks) {
    return marks.sort((a, b) => a.start - b.start);
  }

  point(differences, current) {
    const zone = (marks) => ({
      ...marks.reduce(union),
      kind: marks === current ? "differs now" : "differs",
    });
    this.#zones = differences.map(zone);
    this.draw();
    // After the frame in which a new item is scrolled to its top.
    const { text } = this.selection;
    if (current)
      requestAnimationFrame(() => text === this.selection.text && text.reveal(current[0]));
  }

  draw() {
    super.draw();
    this.selection.text.draw(this.marks, this.classes, this.#zones);
    this.#drawSelection();
  }

  /** The span that is selected, if the selection is exactly one. */
  get #span() {
    const { range } = this.selection;
    return this.marks.find(({ start, end }) => start === range?.start && end === range.end);
  }

  #edgeTools(edge, keys) {
    const button = (across, sign, side) =>
      element(
        "button",
        {
          type: "button",
          class: "small",
          // It has no key of its own, but like those that do it must not take the focus.
          "data-key": "",
          "aria-label": EDGES[edge][side],
          title: `${keys}+${sign}`,
          click: () => this.#nudge(edge, across * this.selection.rightward),
        },
        sign,
      );
    return element(
      "fieldset",
      { class: "edge" },
      EDGES[edge].title,
      button(-1, "←", "left"),
      button(1, "→", "right"),
    );
  }

  #nudge(edge, way) {
    const span = this.#span;
    const range = this.selection.range && this.selection.nudged(edge, way);
    if (!range || (span && this.marks.some((each) => each !== span && overlap(each, range))))
      return;
    this.selection.select(range);
    if (span) this.settle([span], [{ ...span, ...range }]);
  }

  #remove() {
    this.settle([this.selection.range], []);
  }

  #toggleExact() {
    this.exact.ariaPressed = this.selection.exact = !this.selection.exact;
    this.selection.select(this.selection.range);
  }

  #dropped() {
    // A link or the reply field would take the next key for itself.
    if (!document.activeElement.matches("[data-passes-keys]")) document.activeElement.blur();
    if (this.classes.length === 1 && !this.#span) this.choose(this.classes[0].name);
    this.focus();
  }

  /** The browser knows nothing of this selection, and people look up names that they do not know. */
  #copy(event) {
    const { range, text } = this.selection;
    if (!range || getSelection().toString() || keepsKeys(document.activeElement)) return;
    event.clipboardData.setData("text/plain", text.slice(range));
    event.preventDefault();
  }

  #steer(event) {
    const { key, target, altKey, shiftKey } = event;
    const elsewhere = keepsKeys(target) || document.querySelector("dialog[open]");
    if (inIme(event) || event.ctrlKey || event.metaKey || elsewhere) return;
    if (!this.item || !this.root.checkVisibility()) return;
    const way = key in ACROSS && ACROSS[key] * this.selection.rightward;
    if (way && altKey) this.#nudge(shiftKey ? "start" : "end", way);
    else if (way && shiftKey) this.selection.extend(way);
    else if (way) this.selection.step(way);
    else if (key in DOWN) this.selection.stepLine(DOWN[key]);
    else if (key === "Escape" && this.selection.range) this.selection.select(null);
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  #drawSelection() {
    const { range, text } = this.selection;
    const span = this.#span;
    CSS.highlights.set("selected", new Highlight(...(range && !span ? [text.range(range)] : [])));
    text.place.querySelectorAll("mark").forEach((mark, place) => {
      mark.classList.toggle("chosen", this.marks[place] === span);
    });
    this.picker.mark(span ? [span.label] : []);
    for (const each of this.edges) each.disabled = !range;
    this.remove.disabled = !range || !this.marks.some((each) => overlap(each, range));
    const about = (part, message) =>
      filled(message, { text: element("bdi", {}, quoted(text.slice(part))), label: span?.label });
    const next = span ? _("%(text)s is %(label)s.") : _("%(text)s Choose its class.");
    const hint = text.predicate.flatMap((each) => about(each, _("The predicate is %(text)s. ")));
    this.status.replaceChildren(...(range ? about(range, next) : [...hint, HOW]));
  }
}
