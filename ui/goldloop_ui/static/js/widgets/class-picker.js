import { element } from "../dom.js";
import { clearField, inIme, isTextField } from "../keys.js";
import { _ } from "../words.js";
import { classSearch } from "./class-search.js";

const DIGIT_KEYS = 9;
const MOST_MATCHES = 30;
// Focusing a field on a phone would cover the item with a keyboard.
const TOUCH = matchMedia("(pointer: coarse)");

// Where the classes are digits, 1 must never mean 8.
const areDigits = (classes) => classes.every(({ name }) => /^\d$/.test(name));
export const areMany = (classes) => classes.length > DIGIT_KEYS && !areDigits(classes);

/** The key to show for a class: its digit, or its code where there are too many for digits. */
export function classKey(classes, place) {
  if (areMany(classes)) return classes[place].code;
  return areDigits(classes) ? classes[place].name : String(place + 1);
}

function face(each, key) {
  // Lets a long snake_case name wrap between its words.
  const name = each.name.split(/(?<=_)/).flatMap((part) => [part, element("wbr")]);
  return [
    element("kbd", {}, key),
    element(
      "span",
      { class: "grow", dir: "auto" },
      each.parent && element("span", { class: "parent" }, `${each.parent} › `),
      element("span", { class: "name" }, ...name.slice(0, -1)),
      each.definition && element("small", {}, each.definition),
    ),
  ];
}

/** Picks one class. Few classes each get a digit; with many, suggestions do and typing filters. */
export class ClassPicker {
  static field = "label";
  static describe = (value) => value;
  static contrast = (value, other) => (value === other ? "" : value);

  /** Whether a class is ticked and unticked, which a screen reader has to be told. */
  toggles = false;
  #suggestions = [];
  #marked = [];
  #matches = [];
  #active = -1;

  constructor({ root, onAnswer }) {
    this.root = root;
    this.onAnswer = onAnswer;
    this.choices = element("div", { class: "choices", role: "group", "aria-label": _("Classes") });
    this.filter = element("input", {
      id: "filter",
      role: "combobox",
      placeholder: _("Type a class or its code, then Enter"),
      autocomplete: "off",
      autocapitalize: "none",
      spellcheck: "false",
      "aria-label": _("Find a class"),
      "aria-expanded": "true",
      "data-passes-keys": "",
      input: () => this.#narrow(),
      keydown: (event) => this.#steer(event),
    });
    this.all = element("div", { id: "classes", role: "listbox", "aria-label": _("All classes") });
    this.found = element("div", { id: "matches", role: "listbox", "aria-label": _("Matches") });
    this.none = element("p", { class: "muted" }, _("No class matches. Esc starts again."));
    this.list = this.all;
    this.lists = element(
      "div",
      { class: "class-lists" },
      element("div", { tabindex: -1 }, this.all),
      element("div", { tabindex: -1 }, this.found, this.none),
    );
    root.classList.add("picker");
    document.addEventListener("keydown", (event) => this.#catchTyping(event));
  }

  setGuide({ classes }) {
    this.classes = classes;
    this.many = areMany(classes);
    this.root.classList.toggle("digits", areDigits(classes));
    this.root.classList.toggle("many", this.many);
    this.search = classSearch(classes);
    this.#fill(this.all, this.many ? classes : []);
    if (this.many !== this.filter.isConnected || !this.choices.isConnected) {
      this.root.replaceChildren(this.choices, ...(this.many ? [this.filter, this.lists] : []));
    }
    if (this.many) this.#narrow();
    else this.#offer(classes);
    this.#suggest();
  }

  show(_item, suggestions = [], marked = []) {
    this.#marked = marked;
    this.suggest(suggestions);
    this.#restart();
  }

  /** With many classes, give these the digits. */
  suggest(names) {
    // Redrawing would take the focus from whoever is using the buttons by Tab.
    const same = names.join("\n") === this.#suggestions.join("\n");
    this.#suggestions = names;
    if (same) this.mark(this.#marked);
    else this.#suggest();
  }

  mark(values) {
    this.#marked = values;
    for (const each of this.root.querySelectorAll("[data-class]")) {
      const marked = each.classList.toggle("marked", values.includes(each.dataset.class));
      if (this.toggles) each.setAttribute(each.role ? "aria-checked" : "aria-pressed", marked);
    }
  }

  focus() {
    const wanted = this.many && !TOUCH.matches && document.activeElement !== this.filter;
    if (wanted) this.filter.focus({ preventScroll: true });
  }

  #suggest() {
    if (this.many) {
      const named = (name) => this.classes.find((each) => each.name === name);
      this.#offer(this.#suggestions.map(named).filter(Boolean));
    }
    this.mark(this.#marked);
  }

  #offer(classes) {
    const button = (each, place) => {
      const rank = place < DIGIT_KEYS ? String(place + 1) : "";
      const key = this.many ? rank : classKey(classes, place);
      const attributes = {
        type: "button",
        class: "choice",
        "data-key": key,
        ...this.#chooses(each),
      };
      return element("button", attributes, ...face(each, key || each.code));
    };
    this.choices.replaceChildren(...classes.map(button));
  }

  #fill(list, classes) {
    const option = (each) => {
      const attributes = { id: `${list.id}-${each.id}`, class: "option", role: "option" };
      return element("div", { ...attributes, ...this.#chooses(each) }, ...face(each, each.code));
    };
    list.replaceChildren(...classes.map(option));
  }

  #chooses(each) {
    return {
      ...each.attributes,
      "data-class": each.name,
      title: each.definition || null,
      // The second half of a double click would land on an item that nobody has read.
      click: (event) => event.detail !== 2 && this.#choose(each),
    };
  }

  #choose(each) {
    this.#restart();
    this.onAnswer(each.name);
  }

  #restart() {
    if (!this.many) return;
    clearField(this.filter);
    this.#narrow();
    this.focus();
  }

  /** Matches cover the full list instead of replacing it, so that it is never laid out again. */
  #narrow() {
    this.#activate(-1);
    const matches = this.search(this.filter.value);
    const filtered = matches !== this.classes;
    this.#matches = filtered ? matches.slice(0, MOST_MATCHES) : matches;
    this.list = filtered ? this.found : this.all;
    this.filter.setAttribute("aria-controls", this.list.id);
    this.found.parentElement.hidden = !filtered;
    if (!filtered) return;
    this.#fill(this.found, this.#matches);
    this.none.hidden = matches.length > 0;
    this.mark(this.#marked);
    if (matches.length) this.#activate(0);
  }

  #activate(place) {
    this.list.children[this.#active]?.removeAttribute("aria-selected");
    this.#active = place;
    const option = this.list.children[place];
    if (!option) return this.filter.removeAttribute("aria-activedescendant");
    option.setAttribute("aria-selected", "true");
    this.filter.setAttribute("aria-activedescendant", option.id);
    requestAnimationFrame(() => option.scrollIntoView({ block: "nearest" }));
  }

  #steer(event) {
    if (inIme(event)) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      this.#activate(Math.min(Math.max(this.#active + step, 0), this.#matches.length - 1));
    } else if (event.key === "Enter" && this.#active >= 0) {
      if (!event.repeat) this.#choose(this.#matches[this.#active]);
    } else if (event.key === "Escape" && (this.filter.value || this.#active >= 0)) {
      this.#restart();
    } else {
      return;
    }
    event.preventDefault();
  }

  /** A letter goes to the filter wherever the focus has wandered. */
  #catchTyping(event) {
    const modified = event.ctrlKey || event.metaKey || event.altKey;
    if (this.many && /^\p{L}$/u.test(event.key) && !modified && !isTextField(event.target)) {
      this.filter.focus();
    }
  }
}
