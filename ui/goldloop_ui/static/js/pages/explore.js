import { API, projectApi, request } from "../api.js";
import { byId, poll, sleep } from "../dom.js";
import { submit } from "../forms.js";
import { refresh } from "../regions.js";

const POLL_MS = 1000;
// What the field beside each action asks for.
const PROMPTS = {
  tag: "Tag",
  untag: "Tag",
  review: "Why, for the reviewer",
  exclude: "Why (optional)",
  restore: "Why (optional)",
  "set grade": "1 to 6",
  "set scope": "Scope",
  "set source": "Source",
  "set subclass": "Subclass",
  "set weight": "0 to 100",
  pair: "Name (optional)",
  unpair: "Pair",
};
const NOTED = ["review", "exclude", "restore"];

const boxes = () => [...document.querySelectorAll(".found input")];
const ticked = () => boxes().filter((box) => box.checked);
const count = () => (byId("all").checked ? +byId("total").dataset.total : ticked().length);
const counted = () => `${count().toLocaleString("en")} item${count() === 1 ? "" : "s"}`;

function draw() {
  const action = byId("action").value;
  const [value, prompt] = [byId("value"), PROMPTS[action]];
  Object.assign(value, { hidden: !prompt, placeholder: prompt ?? "", ariaLabel: prompt });
  value.required = ["tag", "untag", "unpair"].includes(action);
  value.setAttribute("list", `${action.replace(/^(un|set )/, "")}-values`);
  byId("page").checked = boxes().length > 0 && ticked().length === boxes().length;
  byId("ticked").textContent = count() ? counted() : "";
}

let lastTicked;

function tick({ target, shiftKey }) {
  if (target.type !== "checkbox") return;
  const all = boxes();
  const ends = [all.indexOf(lastTicked), all.indexOf(target)].sort((a, b) => a - b);
  const between = shiftKey && ends[0] >= 0 ? all.slice(ends[0], ends[1]) : [];
  for (const box of target.id ? all : between) box.checked = target.checked;
  if (target.id !== "all") byId("all").checked = false;
  lastTicked = target;
  draw();
}

async function act(form) {
  if (!count()) throw new Error("Tick some items first.");
  const [action, attribute] = byId("action").value.split(" ");
  const title = byId("action").selectedOptions[0].text;
  const everything = byId("all").checked;
  if (everything && !confirm(`${title}: all ${counted()} that match?`)) return;
  const typed = byId("value").hidden ? "" : byId("value").value.trim();
  let done = await request("POST", `${projectApi()}/actions`, {
    action,
    attribute,
    ...(NOTED.includes(action) ? { note: typed } : { value: typed || null }),
    ...(everything
      ? { filter: JSON.parse(form.dataset.filter) }
      : { items: ticked().map((box) => box.value) }),
  });
  for (const box of [...boxes(), byId("all")]) box.checked = false;
  await refresh();
  for (let { job } = done; job && done.job; await sleep(POLL_MS / 4)) {
    job = await request("GET", `${API}/jobs/${job.id}`);
    if (job.error) throw new Error(job.error);
    if (job.result) done = job.result;
  }
  if (!ticked().length) await refresh();
  return done.summary;
}

/** Show where the words are. It folds each character alone, which is right for nearly all. */
function highlight() {
  const fold = (text) => text.normalize("NFKC").toLowerCase();
  const query = fold(new URLSearchParams(location.search).get("q") ?? "");
  const terms = [...query.matchAll(/"([^"]+)"|(\S+)/g)].map((match) => match[1] ?? match[2]);
  const ranges = [];
  if (!terms.length) return;
  for (const place of document.querySelectorAll(".item :is(p, mark, dd)")) {
    for (const node of [...place.childNodes].filter((each) => each instanceof Text)) {
      const parts = [...node.data.matchAll(/.[\p{M}ﾞﾟ]*/gsu)];
      const starts = parts.flatMap((part) => Array(fold(part[0]).length).fill(part.index));
      const text = parts.map((part) => fold(part[0])).join("");
      for (const term of terms) {
        for (let at = -1; (at = text.indexOf(term, at + 1)) >= 0; ) {
          const range = new Range();
          range.setStart(node, starts[at]);
          range.setEnd(node, starts[at + term.length] ?? node.length);
          ranges.push(range);
        }
      }
    }
  }
  // A long text is scrolled to its first match.
  const placeOf = (range) => range.startContainer.parentElement.closest("p");
  for (const [place, [first]] of Map.groupBy(ranges, placeOf)) {
    const { top, height } = first.getBoundingClientRect();
    place?.scrollBy(0, top - height - place.getBoundingClientRect().top);
  }
  CSS.highlights?.set("sought", ranges.reduce((all, each) => all.add(each), new Highlight()));
}

const filters = byId("filters");
filters.addEventListener("formdata", ({ formData }) => {
  const given = [...formData];
  for (const [name] of given) formData.delete(name);
  for (const [name, value] of given) if (value) formData.append(name, value);
});
byId("narrow").open = matchMedia("(min-width: 52.01rem)").matches;
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input:not([type=checkbox]), select")) return;
  event.preventDefault();
  byId("search").focus();
});

if (byId("act")) {
  byId("act").addEventListener("click", tick);
  byId("act").addEventListener("submit", (event) => submit(event, act));
  byId("action").addEventListener("change", () => {
    byId("value").value = "";
    draw();
  });
  document.addEventListener("refreshed", () => {
    draw();
    highlight();
  });
  draw();
  highlight();
  // Not while items are ticked, since the list would change under the ticks.
  const due = () => document.querySelector("[data-busy]") && !ticked().length;
  poll(async () => due() && refresh(), () => POLL_MS);
}
