import { API, projectApi, request } from "../api.js";
import { comparison } from "../comparison.js";
import { byId, element, say } from "../dom.js";
import { submit } from "../forms.js";
import { loadGuide } from "../guide.js";
import { glimpse, prepare } from "../item.js";
import { listenForKeys } from "../keys.js";
import { loadWidget } from "../widgets/index.js";
import { _ } from "../words.js";

const disputed = () =>
  element(
    "p",
    { class: "muted", tabindex: -1 },
    element("span", { class: "badge gold" }, _("Disputed")),
    " ",
    _("The reviewer's reply will appear on the labelling page."),
  );

function dispute({ assignment }) {
  const place = byId("dispute").content.firstElementChild.cloneNode(true);
  const send = async ({ elements }) => {
    await request("PUT", `${API}/assignments/${assignment}/flag`, { note: elements.note.value });
    const done = disputed();
    place.replaceWith(done);
    done.focus();
  };
  place.querySelector("form").onsubmit = (event) => submit(event, send);
  place.ontoggle = () => place.open && place.querySelector("input").focus();
  return place;
}

async function start() {
  const listed = request("GET", `${projectApi()}/corrections`);
  const [guide, { corrections }] = await Promise.all([loadGuide(), listed]);
  const items = corrections.map(({ item }) => item);
  const [Widget] = await Promise.all([loadWidget(guide), prepare(items)]);
  const card = (each) => {
    const item = element("div", { class: "item as-typed", dir: "auto" }, glimpse(each.item));
    Widget.decorate?.(item, each.item, each.accepted[0], guide);
    const parts = [comparison(Widget, each), each.disputed ? disputed() : dispute(each)];
    const feedback = element("div", { class: "feedback stack" }, ...parts);
    return element("li", { class: "card" }, item, feedback);
  };
  byId("corrections").replaceChildren(...corrections.map(card));
  byId("idle").hidden = corrections.length > 0;
  listenForKeys();
}

start().catch((error) => say(byId("error"), error.message));
