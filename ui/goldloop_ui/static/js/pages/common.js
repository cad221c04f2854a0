import { listenForForms } from "../forms.js";
import { keepLive } from "../regions.js";
import { LANGUAGE } from "../words.js";

// The page's language, as the reader's region writes it.
const LOCALE = navigator.languages.find((each) => each.split("-")[0] === LANGUAGE) ?? LANGUAGE;
const MOMENT = new Intl.DateTimeFormat(LOCALE, {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
});

// Drawn in a shadow root, so that a region's own markup stays as the server sent it.
customElements.define(
  "local-time",
  class extends HTMLElement {
    connectedCallback() {
      const root = this.shadowRoot ?? this.attachShadow({ mode: "open" });
      root.textContent = MOMENT.format(new Date(this.getAttribute("datetime")));
    }
  },
);

listenForForms();
keepLive();
