// Review one label at a time. The next case shows at once, and comes back if its decision fails.
import { projectApi, projectPage, request } from "../api.js";
import { byId, element, poll } from "../dom.js";
import { loadGuide } from "../guide.js";
import { excerpt, prefetch, showItem } from "../item.js";
import { inIme, listenForKeys } from "../keys.js";
import { createRuling } from "../ruling.js";
import { withSlots } from "../widgets/slots.js";
import { POLL_MS, fetchCases, sendReviews, showCard, showError } from "./queue.js";

const BATCH = 12;
const LOW = 3;
const BLIND = "Earlier answers are hidden, so give your own. Passing over would skew the measure.";

let cases = [];
let trail = [];
let shown = null;
let ruling;
const passed = new Set();
const unsent = new Set();

const describe = (values, item) =>
  values.map((value) => ruling.widget.constructor.describe(value, item)).join(" or ");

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
    const { stale } = await sendReviews([{ ...decision, item: item.id, chosen, stamp, reply }]);
    if (stale.length) {
      trail = trail.filter((each) => each !== current);
      showError({ message: `“${excerpt(item)}” had changed meanwhile, so it was left alone.` });
      return;
    }
    // This review has moved the stamp, which must not stop a change of mind.
    current.stamp = null;
    const words = decision.accepted && withSlots(describe(decision.accepted, item), decision.slots);
    let outcome = words ? `Gold as ${words}` : "Excluded";
    if (chosen === "second") outcome = `Second review, as ${words ?? "excluded"}`;
    byId("last").textContent = `${outcome}: “${excerpt(item)}”`;
  });
}

function sendBack() {
  const reply = byId("reply").value.trim();
  if (!reply) return byId("reply").focus();
  shown.reply = reply;
  advance(async ({ item }) => {
    await request("POST", `${projectApi()}/replies`, { item: item.id, reply });
    byId("last").textContent = `Sent back: “${excerpt(item)}”`;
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
    ...(guess === null ? [] : [said("Model's guess", label(guess), "guess")]),
    ...flags.map(({ source, note }) => said(source && `${source} flagged it`, note, "question")),
  ];
}

function drawNote({ flags, chosen, reply }, wanted) {
  const asked = flags.length > 0;
  const readers = chosen === "pilot" ? "Newcomers see it in practice" : "Annotators see it";
  byId("reply-form").hidden = !(wanted || asked || reply || chosen === "pilot");
  byId("send-back").hidden = !asked;
  byId("reply").ariaLabel = asked ? "Reply" : "Note";
  byId("reply").placeholder = asked
    ? "Reply. It is sent with your decision."
    : `Say why, then decide. ${readers}.`;
  byId("reply").value = reply ?? "";
}

function draw() {
  const current = cases[0] ?? null;
  showCard(Boolean(current));
  byId("back").disabled = !trail.length;
  byId("pass").disabled = byId("add-note").disabled = !current;
  byId("again").hidden = !passed.size;
  byId("again").textContent = `Show the ${passed.size} you passed over`;
  if (current === shown) return;
  shown = current;
  if (!current) return;
  const { item, label, decided } = current;
  showItem(byId("text"), item);
  byId("reason").textContent = decided ? "Changing your decision" : current.reason;
  byId("history").href = `${projectPage()}/labels/history?item=${encodeURIComponent(item.id)}`;
  byId("opinions").replaceChildren(...opinions(current));
  byId("history").hidden = current.blind;
  drawNote(current, false);
  const guessed = current.guess === null ? [] : [{ source: "the model", label: current.guess }];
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
