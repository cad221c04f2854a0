// Tick the labels that are right, and confirm them together.
import { byId, element, poll } from "../dom.js";
import { loadGuide } from "../guide.js";
import { glimpse } from "../item.js";
import { loadWidget } from "../widgets/index.js";
import { withSlots } from "../widgets/slots.js";
import { _, ngettext, sentences } from "../words.js";
import { POLL_MS, fetchCases, sendReviews, showCard, showError } from "./queue.js";

const PAGE = 50;

let rows = [];
let guide, Widget;
const ticked = () => rows.filter(({ box }) => box.checked);

function row(each) {
  const box = element("input", { type: "checkbox" });
  const contrast = (value) => Widget.contrast(value, each.label, each.item);
  const sources = each.answers.map(({ source, label }) =>
    contrast(label) ? `${source}: ${contrast(label)}` : source,
  );
  const doubt = each.guess !== null && contrast(each.guess);
  const item = element("span", { class: "grow as-typed", dir: "auto" }, glimpse(each.item));
  Widget.decorate?.(item, each.item, each.label, guide);
  // An answer that is drawn on its item need not be spelt out beside it.
  const words = Widget.decorate ? Widget.summary(each.label) : Widget.describe(each.label);
  const notes = each.flags.map(({ note }) =>
    element("small", {}, _("Flagged: %(note)s", { note })),
  );
  const view = element(
    "label",
    { class: "check" },
    box,
    item,
    element(
      "span",
      { class: "verdict" },
      element("strong", {}, withSlots(words, each.slots)),
      element("small", {}, sources.join(" · ")),
      doubt && element("small", {}, _("Model's guess: %(answer)s", { answer: doubt })),
      element("small", {}, each.reason),
      ...notes,
    ),
  );
  return { ...each, box, view: element("li", {}, view) };
}

async function load() {
  const cases = await fetchCases(PAGE);
  rows = cases.filter((each) => !each.blind && each.label !== null).map(row);
  byId("cases").replaceChildren(...rows.map(({ view }) => view));
  byId("idle").querySelector("p").textContent = cases.length
    ? _("What is left has no label to confirm. Review it one by one.")
    : _("New answers appear as they come in.");
  showCard(rows.length > 0);
  drawCount();
}

function drawCount() {
  const count = ticked().length;
  byId("confirm-ticked").disabled = !count;
  byId("confirm-ticked").textContent = count
    ? _("Confirm %(count)s", { count })
    : _("Confirm ticked");
  byId("tick-all").checked = count > 0 && count === rows.length;
  byId("tick-all").indeterminate = count > 0 && count < rows.length;
}

async function confirm() {
  byId("confirm-ticked").disabled = true;
  showError(null);
  const { reviewed, stale } = await sendReviews(
    ticked().map(({ item, label, stamp }) => {
      return { item: item.id, accepted: [label], stamp, chosen: "bulk" };
    }),
  );
  const left = ngettext(
    "%(num)s had changed meanwhile, and stayed as it was.",
    "%(num)s had changed meanwhile, and stayed as they were.",
    stale.length,
  );
  const made = _("%(count)s made Gold.", { count: reviewed });
  byId("last").textContent = sentences(made, stale.length && left);
  await load();
}

export async function start() {
  guide = await loadGuide();
  Widget = await loadWidget(guide);
  byId("card").before(byId("last"));
  byId("card").onchange = ({ target }) => {
    if (target === byId("tick-all")) rows.forEach(({ box }) => (box.checked = target.checked));
    drawCount();
  };
  byId("card").onsubmit = async (event) => {
    event.preventDefault();
    await confirm().catch(showError);
    drawCount();
    scrollTo(0, 0);
  };
  await load();
  poll(
    async () => rows.length || load(),
    () => POLL_MS,
  );
}
