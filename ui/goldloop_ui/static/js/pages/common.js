import { listenForForms } from "../forms.js";
import { keepLive } from "../regions.js";

const MOMENT = new Intl.DateTimeFormat(undefined, {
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
