// Selecting text by pointer and by key. The browser's own selection cannot snap to words, needs a
// long press on a phone, and would take the focus from the class search.
import { firstPassing, lettersOf, overlap, placesOf, union } from "./letters.js";
import { MarkedText } from "./marked-text.js";

const DRAG_PIXELS = 4;
// People start a drag a little outside what they mean, so a letter barely touched is left out.
const LEAST_COVER = 1 / 3;

const middle = (box) => (box.top + box.bottom) / 2;
const sameLine = (a, b) => Math.abs(middle(a) - middle(b)) < a.height / 2;

export class SpanSelection {
  /** { start, end } in code points, or null. */
  range = null;
  /** Whether to select characters instead of words. */
  exact = false;
  // A selection grows from its anchor to its head. Both are ranges.
  #anchor;
  #head;
  #press = null;

  /** `spans` gives those that are marked now. `onDrop` follows a click or a drag. */
  constructor(stage, { spans, isActive, onChange, onDrop }) {
    Object.assign(this, { stage, spans, onChange, onDrop });
    stage.addEventListener("pointerdown", (event) => isActive() && this.#down(event));
    stage.addEventListener("pointermove", (event) => this.#move(event));
    stage.addEventListener("pointerup", (event) => this.#up(event));
    stage.addEventListener("pointercancel", () => (this.#press = null));
  }

  show(item) {
    this.text = new MarkedText(this.stage, item);
    this.letters = lettersOf(item.text);
    this.range = this.#press = null;
  }

  /** 1 if the right arrow goes on through the text, and -1 if it goes back. */
  get rightward() {
    return getComputedStyle(this.stage).direction === "rtl" ? -1 : 1;
  }

  select(range) {
    this.range = range && { start: range.start, end: range.end };
    if (range) {
      const { start, end } = placesOf(this.letters, range);
      const within = (unit = range) => ({
        start: Math.max(unit.start, range.start),
        end: Math.min(unit.end, range.end),
      });
      [this.#anchor, this.#head] = [start, end].map((place) => within(this.#unit(place)));
    }
    this.onChange();
  }

  /** Go to the next or previous word or span. */
  step(way) {
    const first = way > 0 ? 0 : this.letters.length - 1;
    this.#goTo(this.range ? this.#beside(this.range, way) : first);
  }

  stepLine(way) {
    if (!this.range) return this.step(way);
    let place = this.#beside(this.range, way);
    if (!this.letters[place]) return;
    const from = this.#box(place - way);
    while (this.letters[place + way] && sameLine(from, this.#box(place))) place += way;
    const { left, right } = this.#box(placesOf(this.letters, this.range).start);
    this.#goTo(this.#placeAt((left + right) / 2, middle(this.#box(place))));
  }

  extend(way) {
    if (!this.range) return this.step(way);
    this.#reach(this.#unit(this.#beside(this.#head, way)));
  }

  /** The selection with its "start" or "end" moved by one letter, or null if that cannot be. */
  nudged(edge, way) {
    const places = placesOf(this.letters, this.range);
    places[edge] += way;
    const letter = places.start <= places.end && this.letters[places[edge]];
    return letter ? { ...this.range, [edge]: letter[edge] } : null;
  }

  #unit(place, exact = this.exact) {
    return exact ? this.letters[place] : this.letters[place]?.word;
  }

  #beside(range, way) {
    return placesOf(this.letters, range)[way > 0 ? "end" : "start"] + way;
  }

  #box(place) {
    return this.text.box(this.letters[place]);
  }

  /** Select the span at a letter, or else as much of its word as is in no span. */
  #goTo(place, exact) {
    const letter = this.letters[place];
    if (!letter) return;
    let { start, end } = this.#unit(place, exact);
    for (const span of this.spans()) {
      if (span.end <= letter.start) start = Math.max(start, span.end);
      if (span.start >= letter.end) end = Math.min(end, span.start);
    }
    this.select(this.spans().find((span) => overlap(span, letter)) ?? { start, end });
    this.text.reveal(letter);
  }

  #reach(head) {
    if (!head) return;
    this.#head = head;
    this.range = union(this.#anchor, head);
    this.onChange();
    this.text.reveal(head);
  }

  /** The letter nearest a point. Lines follow the text's order, but a line's letters may not. */
  #placeAt(x, y) {
    const count = this.letters.length;
    const reach = parseFloat(getComputedStyle(this.stage).lineHeight) / 2;
    const top = Math.min(y, middle(this.#box(count - 1))) - reach;
    const first = firstPassing(count, (place) => middle(this.#box(place)) > top);
    const line = this.#box(first);
    let nearest = { distance: Infinity };
    for (let place = first; place < count; place++) {
      const box = this.#box(place);
      if (!sameLine(line, box)) break;
      const distance = Math.max(box.left - x, x - box.right);
      if (distance < nearest.distance) nearest = { place, distance };
    }
    return nearest.place ?? first;
  }

  /** One end of a drag, moved in by a letter if the pointer at `x` hardly covers its own. */
  #inward(place, x, other) {
    if (place === other) return place;
    const next = place + Math.sign(other - place);
    const [box, beside] = [this.#box(place), this.#box(next)];
    if (!sameLine(box, beside)) return place;
    const covered = beside.left > box.left ? box.right - x : x - box.left;
    return covered < LEAST_COVER * box.width ? next : place;
  }

  #down(event) {
    const { button, clientX: x, clientY: y } = event;
    const left = this.stage.getBoundingClientRect().left + this.stage.clientLeft;
    const onScrollbar = x < left || x > left + this.stage.clientWidth;
    if (button || onScrollbar || !this.letters?.length) return;
    // The focus stays in the class search.
    event.preventDefault();
    this.stage.setPointerCapture(event.pointerId);
    // A span's label is nearer to the next word than to its own.
    const span = this.spans()[[...this.stage.querySelectorAll("mark")].indexOf(event.target)];
    const place = this.#placeAt(x, y);
    const onLabel = span && !overlap(span, this.letters[place]);
    this.#press = { x, y, place: onLabel ? this.#beside(span, 1) - 1 : place, dragged: false };
  }

  #move({ clientX: x, clientY: y, altKey }) {
    const press = this.#press;
    if (!press || !(press.dragged ||= Math.hypot(x - press.x, y - press.y) > DRAG_PIXELS)) return;
    const now = this.#placeAt(x, y);
    const from = this.#inward(press.place, press.x, now);
    this.#anchor = this.#unit(from, this.exact || altKey);
    this.#reach(this.#unit(this.#inward(now, x, from), this.exact || altKey));
  }

  #up({ altKey, shiftKey }) {
    if (!this.#press) return;
    const { place, dragged } = this.#press;
    const exact = this.exact || altKey;
    this.#press = null;
    if (!dragged && shiftKey && this.range) this.#reach(this.#unit(place, exact));
    else if (!dragged) this.#goTo(place, exact);
    this.onDrop();
  }
}
