// A page of items that the model puts in one class. Untick the wrong ones, and confirm the rest.
import { projectApi, request } from "../api.js";
import { byId, element, millisecondsSince, poll, say } from "../dom.js";
import { loadGuide } from "../guide.js";
import { glimpse, prepare } from "../item.js";
import { isTextField, listenForKeys } from "../keys.js";
import { enlarge } from "../media.js";
import { loadWidget } from "../widgets/index.js";
import { LANGUAGE, _, filled, sentences } from "../words.js";

const COUNT = 24;
const POLL_MS = 4000;
const GRID = `${projectApi()}/grid`;
const IDLE_TITLES = {
  paused: _("Paused"),
  practice: _("Practice comes first"),
  budget: _("Labelling has stopped"),
  finished: _("All done"),
};

// Each is the server's reply with its `tiles`. The last that was confirmed can be undone.
let page = null;
let confirmed = null;
let busy = false;
let shownAt, guide, Widget;

const tiles = () => page?.tiles ?? [];
const ids = (some) => some.map(({ id }) => id);
const ticked = () => tiles().filter(({ box }) => box.checked);

/** One request at a time. After a failure the page stays as it was, to be tried again. */
async function inTurn(work) {
  if (busy) return;
  busy = true;
  drawActions();
  try {
    await work();
    say(byId("error"), "");
  } catch (error) {
    say(byId("error"), error.message);
  }
  busy = false;
  drawActions();
}

function tile({ id, item }) {
  const box = element("input", { type: "checkbox", checked: "" });
  const face = element("span", { class: "face as-typed", dir: "auto" }, glimpse(item));
  const zoom = { type: "button", tabindex: -1, "data-key": "", click: () => enlarge(item) };
  const view = element(
    "li",
    { class: item.image ? "tile pictured" : "tile" },
    element("label", {}, box, face),
    item.image &&
      element("button", { ...zoom, class: "small", "aria-label": _("Zoom this item") }, "⤢"),
  );
  return { id, item, box, view };
}

async function load() {
  const wanted = JSON.parse(byId("group").value || "null");
  let next = await request("POST", GRID, { count: COUNT, label: wanted ?? undefined });
  if (wanted !== null && !next.assignments.length)
    next = await request("POST", GRID, { count: COUNT });
  if (next.version !== guide?.version) guide = { ...(await loadGuide()), version: next.version };
  Widget ??= await loadWidget(guide);
  await prepare(next.assignments.map(({ item }) => item));
  next.tiles = next.assignments.map(tile);
  // Nobody should confirm an image that has yet to appear.
  await Promise.allSettled(next.tiles.map(({ view }) => view.querySelector("img")?.decode()));
  show(next);
}

function question(label) {
  const strong = (words) => ({ answer: element("strong", { id: "class", dir: "auto" }, words) });
  if (!label.length) return filled(_("Untick what has %(answer)s"), strong(_("any class")));
  // A set of classes is the whole answer: an item with one more is as wrong as one with one less.
  const ask = Array.isArray(label)
    ? _("Untick what is not exactly %(answer)s")
    : _("Untick what is not %(answer)s");
  return filled(ask, strong(Widget.describe(label)));
}

function show(next) {
  page = next;
  shownAt = performance.now();
  const empty = !page.tiles.length;
  byId("card").hidden = empty;
  byId("idle").hidden = !empty;
  byId("idle").querySelector("h2").textContent =
    IDLE_TITLES[page.state] ?? _("Nothing to confirm yet");
  say(byId("why"), page.message);
  byId("tiles").replaceChildren(...page.tiles.map(({ view }) => view));
  if (empty) return;
  byId("question").replaceChildren(...question(page.label));
  const named = guide.classes.filter(({ name }) => [page.label].flat().includes(name));
  say(
    byId("definition"),
    named
      .map(({ definition }) => definition)
      .filter(Boolean)
      .join(" · "),
  );
  drawChoices();
  page.tiles[0].box.focus({ preventScroll: true });
  scrollTo(0, 0);
}

/** A class that was asked for stays chosen for as long as it has items. */
function drawChoices() {
  const select = byId("group");
  const shown = JSON.stringify(page.label);
  const asked = select.value === shown;
  const option = (value, text) =>
    element("option", { value, selected: asked && value === shown }, text);
  const options = page.choices.map(({ label, count }) =>
    option(JSON.stringify(label), `${Widget.describe(label)} (${count.toLocaleString(LANGUAGE)})`),
  );
  select.replaceChildren(select.firstElementChild, ...options);
}

function drawActions() {
  const [count, all] = [ticked().length, tiles().length];
  byId("confirm").disabled = byId("all").disabled = byId("zoom").disabled = busy || !all;
  byId("undo").disabled = busy || !confirmed;
  byId("group").disabled = busy;
  byId("confirm").lastElementChild.textContent = count
    ? _("Confirm %(count)s of %(all)s", { count, all })
    : _("Confirm none");
  byId("all").lastElementChild.textContent = count ? _("Untick all") : _("Tick all");
}

async function confirm() {
  const kept = ticked();
  const rejected = tiles().filter((each) => !kept.includes(each));
  const milliseconds = millisecondsSince(shownAt);
  await request("PUT", GRID, { confirmed: ids(kept), rejected: ids(rejected), milliseconds });
  confirmed = page;
  const done = { count: kept.length, answer: Widget.describe(page.label) };
  byId("last").textContent = sentences(
    _("%(count)s confirmed as %(answer)s.", done),
    rejected.length && _("%(count)s will be labelled one by one.", { count: rejected.length }),
  );
  await load();
}

async function undo() {
  await request("POST", `${GRID}/undo`, { assignments: ids(confirmed.tiles) });
  show(confirmed);
  confirmed = null;
  byId("last").textContent = _("Undone. Correct the page, and confirm it again.");
}

const focused = () =>
  Math.max(
    tiles().findIndex(({ box }) => box === document.activeElement),
    0,
  );

function steer(event) {
  const modified = event.ctrlKey || event.metaKey || event.altKey;
  if (modified || isTextField(event.target) || document.querySelector("dialog[open]")) return;
  if (!event.key.startsWith("Arrow") || !tiles().length) return;
  event.preventDefault();
  const row = tiles().filter(({ view }) => view.offsetTop === tiles()[0].view.offsetTop).length;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -row, ArrowDown: row }[event.key];
  const next = tiles()[focused() + step];
  next?.box.focus({ preventScroll: true });
  next?.view.scrollIntoView({ block: "nearest" });
}

byId("confirm").onclick = (event) => event.detail !== 2 && inTurn(confirm);
byId("undo").onclick = () => inTurn(undo);
byId("group").onchange = () => inTurn(load);
byId("zoom").onclick = () => enlarge(tiles()[focused()].item);
byId("tiles").onchange = drawActions;
byId("all").onclick = () => {
  const wanted = !ticked().length;
  for (const { box } of tiles()) box.checked = wanted;
  drawActions();
};
document.addEventListener("keydown", steer);
listenForKeys();
inTurn(load);
poll(
  async () => tiles().length || inTurn(load),
  () => POLL_MS,
);
