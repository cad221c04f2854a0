import { element } from "../dom.js";
import { firstPassing, overlap } from "./letters.js";

const HUES = 8;

export const hueOf = (classes, label) => classes.findIndex(({ name }) => name === label) % HUES;

/** An item's text with its spans drawn on it. Labels are generated content, so the text is exact. */
export class MarkedText {
  #nodes = [];

  constructor(place, item) {
    this.place = place;
    this.characters = [...item.text];
    this.predicate = item.predicate ? [{ ...item.predicate, kind: "predicate" }] : [];
  }

  slice({ start, end }) {
    return this.characters.slice(start, end).join("");
  }

  /** `zones` are more ranges, each { start, end, kind }, that may cross spans and one another. */
  draw(spans, classes, zones = []) {
    const all = [...this.predicate, ...zones];
    const drawn = document.createDocumentFragment();
    this.#nodes = [];
    let done = 0;
    for (const { start, end, label } of spans) {
      drawn.append(...this.#pieces(done, start, all));
      const attributes = { "data-label": label, "data-hue": hueOf(classes, label) };
      drawn.append(element("mark", attributes, ...this.#pieces(start, end, all)));
      done = end;
    }
    drawn.append(...this.#pieces(done, this.characters.length, all));
    this.place.replaceChildren(drawn);
  }

  /** The DOM's range, which counts UTF-16 units, for one in code points. */
  range({ start, end }) {
    const locate = (offset, within) => {
      const piece =
        this.#nodes[firstPassing(this.#nodes.length, (n) => this.#nodes[n].end > within)];
      return [piece.node, this.slice({ start: piece.start, end: offset }).length];
    };
    const range = new Range();
    range.setStart(...locate(start, start));
    range.setEnd(...locate(end, end - 1));
    return range;
  }

  box(range) {
    // At the start of a wrapped line, some browsers add an empty box on the line before.
    return [...this.range(range).getClientRects()].at(-1) ?? new DOMRect();
  }

  /** Scroll the text, and never the page, until a range is in view. */
  reveal(range) {
    const [box, frame] = [this.box(range), this.place.getBoundingClientRect()];
    const above = Math.min(box.top - box.height - frame.top, 0);
    this.place.scrollTop += above || Math.max(box.bottom + box.height - frame.bottom, 0);
  }

  #pieces(start, end, zones) {
    const inside = zones
      .flatMap((zone) => [zone.start, zone.end])
      .filter((at) => start < at && at < end);
    const cuts = [...new Set([start, ...inside, end])].sort((a, b) => a - b);
    return cuts.slice(1).map((cut, place) => {
      const piece = { start: cuts[place], end: cut };
      const node = new Text(this.slice(piece));
      this.#nodes.push({ ...piece, node });
      const kinds = zones.filter((zone) => overlap(zone, piece)).map(({ kind }) => kind);
      return kinds.length ? element("span", { class: kinds.join(" ") }, node) : node;
    });
  }
}
