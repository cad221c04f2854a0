import { API, projectApi, projectPage, request } from "../api.js";
import { byId, element, millisecondsSince, say } from "../dom.js";
import { loadGuide } from "../guide.js";
import { excerpt, prefetch, prepare, showItem, thumbnail } from "../item.js";
import { listenForKeys } from "../keys.js";
import { Outbox } from "../outbox.js";
import { watchReplies } from "../replies.js";
import { Supply } from "../supply.js";
import { loadWidget } from "../widgets/index.js";
import { Slots, withSlots } from "../widgets/slots.js";
import { _, sentences } from "../words.js";

const SHOWN_DECISIONS = 10;
const KEPT_DECISIONS = 50;
const IDLE_TITLES = {
  loading: _("Loading…"),
  ready: _("Fetching the next items…"),
  waiting: _("Waiting for items"),
  failed: _("No items can be fetched"),
  budget: _("Labelling has stopped"),
  finished: _("All done"),
  paused: _("Paused"),
  practice: _("Practice comes first"),
};

// Assignments that have been dealt with, newest first. One with a null label was skipped.
let decisions = [];
let editing = null;
let shown = null;
let shownAt = 0;
let Widget, widget, version;
const slots = new Slots(byId("widget"));

const outbox = new Outbox(byId("labelling").dataset.outbox, {
  onChange: drawSaving,
  onRefusal: refused,
});
const supply = new Supply(outbox, {
  leaseSeconds: Number(byId("labelling").dataset.lease),
  onWork: keepCurrent,
  onChange: draw,
  isDone: ({ id }) => decisions.some((each) => each.id === id && !each.refused),
});

async function keepCurrent(work) {
  if (work.state === "practice") location.replace(`${projectPage()}/practice`);
  const items = work.assignments.map(({ item }) => item);
  await prepare(items);
  prefetch(items);
  if (work.version === version) return;
  if (widget) {
    setGuide(await loadGuide());
  } else {
    const recent = request("GET", `${projectApi()}/recent`);
    const [guide, earlier] = await Promise.all([loadGuide(), recent]);
    const earlierItems = earlier.decisions.map(({ item }) => item);
    [Widget] = await Promise.all([loadWidget(guide), prepare(earlierItems)]);
    widget = new Widget({ root: byId("widget"), stage: byId("text"), onAnswer: answer });
    setGuide(guide);
    byId("to-grid").hidden = !guide.grid;
    decisions = earlier.decisions;
    drawDecisions();
  }
  version = work.version;
}

function setGuide(guide) {
  widget.setGuide(guide);
  slots.setGuide(guide);
}

function send(method, assignment, action, body) {
  const about = { id: assignment.id, text: excerpt(assignment.item) };
  outbox.post(method, `${API}/assignments/${assignment.id}/${action}`, body, about);
}

function answer(label) {
  if (!shown) return;
  const said = { slots: slots.of([label]), milliseconds: millisecondsSince(shownAt) };
  send("PUT", shown, "answer", { [Widget.field]: label, ...said });
  settle({ label, slots: said.slots, flagged: false });
}

function skip() {
  send("PUT", shown, "skip");
  settle({ label: null, flagged: false });
}

function flag(note) {
  send("PUT", shown, "flag", { note });
  settle({ label: editing ? editing.label : null, flagged: true });
}

function settle(outcome) {
  Object.assign(shown, outcome, { refused: false });
  if (!editing) {
    supply.next();
    const others = decisions.filter((each) => each.id !== shown.id);
    decisions = [shown, ...others].slice(0, KEPT_DECISIONS);
  }
  edit(null);
  supply.fill();
}

function undo() {
  const last = decisions.shift();
  // A skipped assignment can be answered as it is.
  if (last.label !== null && !last.refused) send("DELETE", last, "answer");
  if (widget.draft) last.draft = last.label ?? last.draft;
  supply.assignments.unshift(last);
  edit(null);
}

function edit(decision) {
  editing = decision;
  draw();
  drawDecisions();
}

function refused(error, about) {
  const what = about && _("“%(text)s” was not saved.", about);
  byId("refusal").firstElementChild.textContent = sentences(what, error.message);
  byId("refusal").hidden = false;
  const decision = decisions.find((each) => each.id === about?.id);
  if (!decision) return;
  decision.refused = true;
  drawDecisions();
  // The usual cause is a class that has just been removed.
  loadGuide().then(setGuide, console.warn);
}

function draw() {
  const current = editing ?? supply.assignments[0] ?? null;
  byId("card").hidden = !current;
  byId("idle").hidden = Boolean(current);
  byId("editing").hidden = !editing;
  byId("skip").disabled = !current || Boolean(editing);
  byId("flag").disabled = !current;
  byId("undo").disabled = !decisions.length || Boolean(editing) || supply.state === "paused";
  byId("idle").querySelector("h2").textContent = IDLE_TITLES[supply.state];
  say(byId("idle").querySelector("p"), supply.state === "ready" ? "" : supply.message);
  drawSaving();
  if (current === shown) return;
  // Work on a card outlasts a look at an earlier one.
  if (shown) shown.draft = widget.draft;
  shown = current;
  shownAt = performance.now();
  if (!current) return;
  showItem(byId("text"), current.item);
  slots.show(current.slots);
  const own = editing?.label ?? current.draft;
  widget.show(current.item, current.suggestions, own ? [own] : []);
}

function drawSaving() {
  const { size, trouble } = outbox;
  const badge = byId("saved");
  badge.className = `badge ${trouble ? "failed" : size ? "" : "done"}`;
  const sending = size ? _("Saving…") : _("Saved");
  badge.textContent = trouble ? _("%(size)s unsaved", { size }) : sending;
  let message = supply.state === "ready" && supply.assignments.length ? supply.message : "";
  if (trouble) {
    const cause = trouble.status === 401 ? _("Reload the page to sign in again.") : trouble.message;
    message = sentences(cause, _("Your answers are kept in this browser until they can be sent."));
  }
  say(byId("message"), message);
}

function outcomeOf(decision) {
  if (decision.refused) return _("Not saved: answer again");
  if (decision.label === null) return decision.flagged ? _("Flagged") : _("Skipped");
  const words = withSlots(Widget.describe(decision.label, decision.item), decision.slots);
  return decision.flagged ? _("%(answer)s (flagged)", { answer: words }) : words;
}

function drawDecisions() {
  const row = (decision) =>
    element(
      "li",
      { class: decision.refused && "refused" },
      element(
        "button",
        { type: "button", "aria-current": decision === editing, click: () => edit(decision) },
        thumbnail(decision.item),
        element(decision.label === null ? "em" : "strong", { dir: "auto" }, outcomeOf(decision)),
        element("span", { class: "muted", dir: "auto" }, excerpt(decision.item)),
      ),
    );
  byId("recent").replaceChildren(...decisions.slice(0, SHOWN_DECISIONS).map(row));
  byId("no-recent").hidden = decisions.length > 0;
}

async function countCorrections() {
  const { corrections } = await request("GET", `${projectApi()}/corrections`);
  byId("to-corrections").lastElementChild.textContent = corrections.length || "";
}

const flagForm = byId("flag-dialog").querySelector("form");
flagForm.onsubmit = (event) => {
  event.preventDefault();
  byId("flag-dialog").close();
  if (event.submitter.value === "send") flag(flagForm.elements.note.value);
  flagForm.reset();
};
byId("flag").onclick = () => byId("flag-dialog").showModal();
byId("skip").onclick = skip;
byId("undo").onclick = undo;
byId("keep").onclick = () => edit(null);
byId("refusal").querySelector("button").onclick = () => (byId("refusal").hidden = true);

listenForKeys();
draw();
supply.fill();
outbox.flush().then(() => {
  watchReplies(byId("replies"), outbox);
  countCorrections().catch(() => {});
});
