import { byId } from "./dom.js";
import { loadWidget } from "./widgets/index.js";
import { Slots } from "./widgets/slots.js";
import { _, either } from "./words.js";

/** How a reviewer decides where one key is an answer: at once, or after ticking several. */
class Picks {
  #standing = [];
  #ticked = null;

  constructor(Widget, accept, onChange) {
    this.onChange = onChange;
    const onAnswer = (value) => (this.#ticked ? this.#tick(value) : accept([value]));
    this.widget = new Widget({ root: byId("widget"), onAnswer });
  }

  get values() {
    return this.#ticked ?? this.#standing;
  }

  get several() {
    return Boolean(this.#ticked);
  }

  summary(value) {
    return value;
  }

  show(item, standing, opinions) {
    this.#standing = standing;
    this.widget.show(item, [...new Set([...standing, ...opinions.map(({ label }) => label)])]);
    this.#set(null);
  }

  toggleSeveral() {
    this.#set(this.#ticked ? null : [...this.#standing]);
  }

  #tick(value) {
    const others = this.#ticked.filter((each) => each !== value);
    this.#set(others.length < this.#ticked.length ? others : [...others, value]);
  }

  #set(ticked) {
    this.#ticked = ticked;
    this.widget.mark(this.values);
    this.onChange();
  }
}

/**
 * A reviewer's controls: confirm, correct, accept several answers, or exclude. `onRule` gets the
 * fields of a review request. Each item goes to `show(item, standing values, opinions)`.
 * While `blind` is set, no label stands, so there is nothing to confirm.
 */
export async function createRuling(guide, onRule) {
  const Widget = await loadWidget(guide);
  const Ruling = Widget.toMarks ? (await import("./review/drafts.js")).Drafts : Picks;
  const accept = (accepted) => onRule({ accepted, slots: ruling.slots.of(accepted) });
  const ruling = new Ruling(Widget, accept, draw);
  ruling.slots = new Slots(byId("widget"));
  ruling.slots.setGuide(guide);

  function draw() {
    const { values, several, blind } = ruling;
    const answer = either(values.map((value) => ruling.summary(value)));
    let words = answer ? _("Confirm %(answer)s", { answer }) : _("Confirm");
    if (blind) words = answer ? _("Submit %(answer)s", { answer }) : _("Submit");
    if (several) words = answer ? _("Accept %(answer)s", { answer }) : _("Accept");
    byId("several").setAttribute("aria-pressed", several);
    byId("confirm").disabled = !values.length;
    byId("confirm").hidden = blind && Ruling === Picks && !several && !values.length;
    byId("confirm").lastElementChild.textContent = words;
  }

  ruling.widget.setGuide(guide);
  byId("confirm").onclick = (event) => event.detail !== 2 && accept(ruling.values);
  byId("exclude").onclick = (event) => event.detail !== 2 && onRule({ exclude: true });
  byId("several").onclick = () => ruling.toggleSeveral();
  return ruling;
}
