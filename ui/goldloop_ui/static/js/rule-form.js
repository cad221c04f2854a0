// The form for a new rule, which shows what the rule would do as it is typed.
import { projectApi, request } from "./api.js";
import { element, sleep } from "./dom.js";
import { fieldsOf, submit } from "./forms.js";
import { loadGuide } from "./guide.js";
import { refresh } from "./regions.js";
import { loadWidget } from "./widgets/index.js";

const TYPING_MS = 350;
const HINT = "Type above to see what the rule would match. Nothing is stored until you add it.";

const number = (count) => count.toLocaleString("en");
const percent = (share) => `${Math.round(100 * share)}%`;

/** Null until there is something to match. */
function ruleOf(form) {
  const { way, keywords, pattern, ...rest } = fieldsOf(form);
  if (way === "pattern") return pattern.trim() ? { ...rest, pattern } : null;
  const words = keywords.split(/[,，、]/).filter((each) => each.trim());
  return words.length ? { ...rest, keywords: words } : null;
}

function summary({ sampled, matched, agreement }) {
  const reach = sampled
    ? `Matches ${number(matched)} of ${number(sampled)} unlabelled items tried.`
    : "There are no unlabelled items to try it on.";
  if (!agreement) return `${reach} No labelled item matches, so nothing tests it yet.`;
  const { score, low, high, n } = agreement;
  const interval = `${percent(low)} to ${percent(high)}, n = ${number(n)}`;
  return `${reach} Where people have labelled, it is right ${percent(score)} of the time (${interval}).`;
}

export function startRuleForm(form, preview) {
  const [words, list] = preview.children;
  let turn = 0;
  let guide;

  function show(text, examples = [], kind = "") {
    words.textContent = text;
    words.className = kind;
    list.replaceChildren(...examples);
    list.hidden = !examples.length;
  }

  async function examine(rule) {
    const found = await request("POST", `${projectApi()}/rules/preview`, rule);
    const Widget = await loadWidget((guide ??= await loadGuide()));
    const example = ({ item, label }) => {
      const place = element("li", { dir: "auto" }, item.text);
      Widget.decorate?.(place, item, label, guide);
      return place;
    };
    return [summary(found), found.examples.map(example)];
  }

  async function update() {
    const [mine, rule] = [++turn, ruleOf(form)];
    for (const each of form.querySelectorAll("[data-way]")) {
      each.hidden = each.dataset.way !== form.elements.way.value;
    }
    if (!rule) return show(HINT, [], "muted");
    await sleep(TYPING_MS);
    if (mine !== turn) return;
    const outcome = await examine(rule).catch((error) => [error.message, [], "failure"]);
    if (mine === turn) show(...outcome);
  }

  async function add() {
    const rule = ruleOf(form);
    if (!rule) throw new Error("Type keywords or a pattern first.");
    await request("POST", `${projectApi()}/rules`, rule);
    form.elements.keywords.value = form.elements.pattern.value = "";
    await Promise.all([update(), refresh()]);
    return "Added. Its record is under Sources.";
  }

  form.oninput = update;
  form.onsubmit = (event) => submit(event, add);
  // People press Enter to see the preview, which must not label the pool.
  form.onkeydown = (event) => {
    if (event.key === "Enter" && event.target.matches("input")) event.preventDefault();
  };
  update();
}
