import { projectApi, request } from "../api.js";
import { comparison } from "../comparison.js";
import { byId, element, say } from "../dom.js";
import { loadGuide } from "../guide.js";
import { prepare, showItem } from "../item.js";
import { listenForKeys } from "../keys.js";
import { loadWidget } from "../widgets/index.js";
import { LANGUAGE, _, sentences } from "../words.js";

const ADDRESS = `${projectApi()}/practice`;

let guide, Widget, widget, standing;
let sending = false;

const showError = (error) => say(byId("error"), error?.message);
const percent = (share) =>
  share.toLocaleString(LANGUAGE, { style: "percent", maximumFractionDigits: 1 });

async function answer(label) {
  if (sending) return;
  sending = true;
  showError(null);
  try {
    const { item } = standing;
    const feedback = await request("PUT", ADDRESS, { item: item.id, [Widget.field]: label });
    await stand(feedback.standing);
    explain({ ...feedback, item, label: feedback.right ? undefined : label });
  } catch (error) {
    showError(error);
  } finally {
    sending = false;
  }
}

async function stand(next) {
  if (next.item) await prepare([next.item]);
  standing = next;
  byId("tally").textContent = next.done ? _("%(right)s of %(done)s right", next) : "";
}

function explain(feedback) {
  const { right, item, accepted } = feedback;
  const verdict = right ? _("Right") : _("Not quite");
  const title = element("h2", { class: right ? "right" : "wrong" }, verdict);
  byId("widget").hidden = true;
  byId("feedback").hidden = false;
  byId("verdict").replaceChildren(title, comparison(Widget, feedback));
  Widget.decorate?.(byId("text"), item, accepted[0], guide);
  byId("next").lastElementChild.textContent = standing.item ? _("Next") : _("See the result");
  byId("next").focus();
}

function result({ total, right, pass_mark: mark, passed }) {
  if (!total) return [_("Nothing to practise"), _("You can go straight to labelling.")];
  const share = percent(right / total);
  const score = _("You got %(right)s of %(total)s right (%(share)s).", { right, total, share });
  if (mark === null) return [_("Practice is done"), score];
  const against = sentences(score, _("The pass mark is %(mark)s.", { mark: percent(mark) }));
  if (passed) return [_("You passed"), against];
  const next = _("Your work is paused until an engineer resumes it or has you practise again.");
  return [_("Below the pass mark"), sentences(against, next)];
}

function draw() {
  const { item, done, total, passed } = standing;
  byId("card").hidden = !item;
  byId("result").hidden = Boolean(item);
  byId("feedback").hidden = true;
  byId("widget").hidden = false;
  if (item) {
    byId("place").textContent = _("Item %(place)s of %(total)s", { place: done + 1, total });
    showItem(byId("text"), item);
    widget.show(item, [], []);
    return;
  }
  const [title, text, start] = byId("result").children;
  [title.textContent, text.textContent] = result(standing);
  start.hidden = !passed;
  start.focus();
}

async function start() {
  guide = await loadGuide();
  Widget = await loadWidget(guide);
  widget = new Widget({ root: byId("widget"), stage: byId("text"), onAnswer: answer });
  widget.setGuide(guide);
  await stand(await request("POST", ADDRESS));
  // The second half of a double click on an answer would pass over its explanation.
  byId("next").onclick = (event) => event.detail !== 2 && draw();
  listenForKeys();
  draw();
}

start().catch(showError);
