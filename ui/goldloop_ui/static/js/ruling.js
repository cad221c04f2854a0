import { byId } from "./dom.js";
import { createWidget } from "./widgets/index.js";

/** A reviewer's controls: confirm, correct, accept several answers, or exclude. */
export class Ruling {
  #standing = [];
  #ticked = null;

  /** `onRule` gets the fields of a review request. */
  constructor(guide, onRule) {
    this.widget = createWidget(guide, byId("widget"), (value) => {
      if (this.#ticked) this.#tick(value);
      else onRule({ accepted: [value] });
    });
    byId("confirm").onclick = (event) =>
      event.detail !== 2 && onRule({ accepted: this.#ticked ?? this.#standing });
    byId("exclude").onclick = (event) => event.detail !== 2 && onRule({ exclude: true });
    byId("several").onclick = () => {
      this.#ticked = this.#ticked ? null : [...this.#standing];
      this.#draw();
    };
  }

  show(standing, suggestions = standing) {
    this.#standing = standing;
    this.#ticked = null;
    this.widget.show(suggestions);
    this.#draw();
  }

  describe(values) {
    return values.map((value) => this.widget.describe(value)).join(" or ");
  }

  #tick(value) {
    const others = this.#ticked.filter((each) => each !== value);
    this.#ticked = others.length < this.#ticked.length ? others : [...others, value];
    this.#draw();
  }

  #draw() {
    const values = this.#ticked ?? this.#standing;
    const verb = this.#ticked ? "Accept" : "Confirm";
    this.widget.mark(values);
    byId("several").setAttribute("aria-pressed", Boolean(this.#ticked));
    byId("confirm").disabled = !values.length;
    byId("confirm").lastElementChild.textContent = `${verb} ${this.describe(values)}`;
  }
}
