// Review one label at a time. The next case shows at once, and comes back if its decision fails.
import { projectApi, projectPage, request } from "../api.js";
import { byId, element, poll } from "../dom.js";
import { loadGuide } from "../guide.js";
import { excerpt, prefetch, showItem } from "../item.js";
import { inIme, listenForKeys } from "../keys.js";
import { createRuling } from "../ruling.js";
import { withSlots } from "../widgets/slots.js";
import { _, either } from "../words.js";
import { POLL_MS, fetchCases, sendReviews, showCard, showError } from "./queue.js";

const BATCH = 12;
const LOW = 3;
const BLIND = _(
  "Earlier answers are hidden, so give your own. Passing over would skew the measure.",
);

let cases = [];
let trail = [];
let shown = null;
let ruling;
const passed = new Set();
const unsent = new Set();

const describe = (values, item) =>
  either(values.map((value) => ruling.widget.constructor.describe(value, item)));

// Requests go one after another, so that a fetch never brings back a case that has been decided.
let last = Promise.resolve();
const inTurn = (task) => (last = last.then(task).catch(showError));

async function refill() {
  if (unsent.size && cases.length > LOW) return;
  const fetched = await fetchCases(cases.length > LOW ? 1 : BATCH + passed.size + unsent.size);
  if (cases.length > LOW) return;
  const known = new Set([...passed, ...[...cases, ...unsent].map((each) => each.item.id)]);
  cases.push(...fetched.filter((each) => !known.has(each.item.id)));
  prefetch(cases.map(({ item }) => item));
  draw();
}

function advance(send) {
  const current = cases.shift();
  // A second review is a measurement, so it cannot be changed.
  if (!send || current.chosen !== "second") trail.push(current);
  showError(null);
  if (send) {
    unsent.add(current);
    inTurn(() => send(current).catch((error) => takeBack(current, error)));
    inTurn(() => unsent.delete(current));
  }
  inTurn(refill);
  draw();
}

function takeBack(failed, error) {
  // The usual cause is a class that has been split, which outdates every case in hand.
  if (error.status === 422) return reloadWith(error);
  failed.decided = null;
  trail = trail.filter((each) => each !== failed);
  cases = [failed, ...cases.filter((each) => each !== failed)];
  showError(error);
  draw();
}

async function reloadWith(error) {
  const guide = await loadGuide();
  ruling.widget.setGuide(guide);
  ruling.slots.setGuide(guide);
  cases = [];
  trail = [];
  showError(error);
  draw();
}

function rule(decision) {
  if (!shown) return;
  const reply = byId("reply").value;
  shown.decided = decision.accepted ?? [];
  shown.slots = decision.slots;
  shown.reply = reply;
  advance(async (current) => {
    const { item, chosen, stamp } = current;
    const text = excerpt(item);
    const { stale } = await sendReviews([{ ...decision, item: item.id, chosen, stamp, reply }]);
    if (stale.length) {
      trail = trail.filter((each) => each !== current);
      showError({ message: _("“%(text)s” had changed meanwhile, so it was left alone.", { text }) });
      return;
    }
    // This review has moved the stamp, which must not stop a change of mind.
    current.stamp = null;
    const words = decision.accepted && withSlots(describe(decision.accepted, item), decision.slots);
    const said = { answer: words ?? _("excluded"), text };
    let outcome = words ? _("Gold as %(answer)s: “%(text)s”", said) : _("Excluded: “%(text)s”", said);
    if (chosen === "second") outcome = _("Second review, as %(answer)s: “%(text)s”", said);
    byId("last").textContent = outcome;
  });
}

function sendBack() {
  const reply = byId("reply").value.trim();
  if (!reply) return byId("reply").focus();
  shown.reply = reply;
  advance(async ({ item }) => {
    await request("POST", `${projectApi()}/replies`, { item: item.id, reply });
    byId("last").textContent = _("Sent back: “%(text)s”", { text: excerpt(item) });
  });
}

function opinions({ answers, guess, flags, blind }) {
  if (blind) return [element("li", { class: "blind" }, BLIND)];
  const said = (who, what, kind) =>
    element("li", { class: kind }, element("bdi", { class: "muted" }, who), " ", what);
  const label = (value, slots) =>
    element("strong", { dir: "auto" }, withSlots(ruling.summary(value), slots));
  return [
    ...answers.map((each) => said(each.source, label(each.label, each.slots))),
    ...(guess === null ? [] : [said(_("Model's guess"), label(guess), "guess")]),
    ...flags.map(({ source, note }) =>
      said(source && _("%(source)s flagged it", { source }), note, "question"),
    ),
  ];
}

function drawNote({ flags, chosen, reply }, wanted) {
  const asked = flags.length > 0;
  const why =
    chosen === "pilot"
      ? _("Say why, then decide. Newcomers see it in practice.")
      : _("Say why, then decide. Annotators see it.");
  byId("reply-form").hidden = !(wanted || asked || reply || chosen === "pilot");
  byId("send-back").hidden = !asked;
  byId("reply").ariaLabel = asked ? _("Reply") : _("Note");
  byId("reply").placeholder = asked ? _("Reply. It is sent with your decision.") : why;
  byId("reply").value = reply ?? "";
}

function draw() {
  const current = cases[0] ?? null;
  showCard(Boolean(current));
  byId("back").disabled = !trail.length;
  byId("pass").disabled = byId("add-note").disabled = !current;
  byId("again").hidden = !passed.size;
  byId("again").textContent = _("Show the %(count)s you passed over", { count: passed.size });
  if (current === shown) return;
  shown = current;
  if (!current) return;
  const { item, label, decided } = current;
  showItem(byId("text"), item);
  byId("reason").textContent = decided ? _("Changing your decision") : current.reason;
  byId("history").href = `${projectPage()}/labels/history?item=${encodeURIComponent(item.id)}`;
  byId("opinions").replaceChildren(...opinions(current));
  byId("history").hidden = current.blind;
  drawNote(current, false);
  const guessed = current.guess === null ? [] : [{ source: _("the model"), label: current.guess }];
  ruling.blind = current.blind;
  ruling.slots.show(current.slots);
  ruling.show(item, decided ?? (label === null ? [] : [label]), [...current.answers, ...guessed]);
}

export async function start() {
  ruling = await createRuling(await loadGuide(), rule);
  byId("pass").onclick = () => {
    if (!shown.decided) passed.add(shown.item.id);
    advance();
  };
  byId("back").onclick = () => {
    const previous = trail.pop();
    passed.delete(previous.item.id);
    cases = [previous, ...cases.filter((each) => each.item.id !== previous.item.id)];
    draw();
  };
  byId("again").onclick = () => {
    passed.clear();
    inTurn(refill);
  };
  byId("add-note").onclick = () => {
    if (byId("reply-form").hidden) drawNote(shown, true);
    byId("reply").focus();
  };
  byId("send-back").onclick = sendBack;
  byId("reply-form").onsubmit = (event) => event.preventDefault();
  byId("reply").onkeydown = (event) => {
    if (inIme(event) || !["Enter", "Escape"].includes(event.key)) return;
    // The reply is written, so the keys go back to deciding.
    event.preventDefault();
    event.target.blur();
    ruling.widget.focus();
  };
  listenForKeys();
  await inTurn(refill);
  poll(
    async () => shown || inTurn(refill),
    () => POLL_MS,
  );
}
