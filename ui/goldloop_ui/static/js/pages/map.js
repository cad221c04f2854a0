import { API, projectApi, projectPage, request } from "../api.js";
import { byId, element, say, sleep } from "../dom.js";
import { submit } from "../forms.js";
import { drawMark, facts, groupsOf, onThemeChange } from "../map/groups.js";
import { Plot } from "../map/plot.js";
import { refresh } from "../regions.js";

const LISTED = 50;
// So many ids fit in an address that proxies pass on.
const LINKED = 300;
const SIMILAR = 20;
const JOB_MS = 500;

const counted = (count) => `${count.toLocaleString()} item${count === 1 ? "" : "s"}`;
const readState = () => ({ ...document.querySelector("[data-drawn]")?.dataset });
const fail = (error) => say(byId("fault"), error.message);
const plot = new Plot(byId("plot"), { look, open: (point) => open(point).catch(fail), select });

let byKey = new Map();
// What the buttons act on. Similar items need not be among the points.
let chosen = [];
let state = readState();

function glimpse(item, note) {
  const content = item.thumbnail
    ? element("img", { src: item.thumbnail, alt: item.text, loading: "lazy" })
    : element("p", { dir: "auto" }, item.text.slice(0, 240));
  return [content, element("small", { dir: "auto" }, note)];
}

function look(point, place) {
  const tip = byId("glimpse");
  tip.hidden = !point;
  if (!point) return;
  tip.replaceChildren(...glimpse(point, facts(point)));
  const [across, down] = place.map((at, n) => (at > plot.size[n] / 2 ? "calc(-100% - 12px)" : "12px"));
  Object.assign(tip.style, { left: `${place[0]}px`, top: `${place[1]}px`, translate: `${across} ${down}` });
}

function select(items, title, query) {
  chosen = [...new Set(items)];
  plot.selected = new Set(chosen.map((item) => byKey.get(item.id)).filter(Boolean));
  plot.draw();
  byId("selection").hidden = !chosen.length;
  byId("selected").textContent = title ?? `${counted(chosen.length)} selected`;
  const rows = chosen.slice(0, LISTED).map((item) => glimpse(item, item.note ?? facts(item)));
  byId("chosen").replaceChildren(...rows.map((row) => element("li", {}, ...row)));
  byId("chosen").scrollTop = 0;
  const named = chosen.slice(0, LINKED).map((item) => ["item", item.id]);
  byId("explore").href = `${projectPage()}/explore?${new URLSearchParams(query ?? named)}`;
  byId("explore").textContent = `Open ${query || chosen.length <= LINKED ? "" : `${LINKED} `}in Explore`;
  byId("act").querySelector("[data-status]").textContent = "";
  say(byId("fault"), "");
}

async function open(point) {
  const query = new URLSearchParams({ item: point.id, count: SIMILAR });
  const { similar } = await request("GET", `${projectApi()}/similar?${query}`);
  const others = similar.map((each) => ({ ...each.item, note: `${each.similarity.toFixed(2)} alike` }));
  select([point, ...others], `This and ${others.length} like it`, { like: point.id });
}

function colour() {
  plot.groups = groupsOf(plot.points, byId("colour").value);
  plot.draw();
  showLegend();
}

function showLegend() {
  const wanted = byId("find").value.toLowerCase();
  const rows = plot.groups
    .filter((group) => group.name.toLowerCase().includes(wanted))
    .map((group) => {
      const mark = element("canvas", { width: 32, height: 32, "aria-hidden": "true" });
      const pen = mark.getContext("2d");
      pen.scale(2, 2);
      drawMark(pen, group, 8, 8, 4.5);
      const name = element("bdi", { class: "grow" }, group.name);
      const count = element("span", { class: "muted" }, group.points.length.toLocaleString());
      const button = element("button", { type: "button", click: () => select(group.points) }, mark, name, " ", count);
      return element("li", {}, button);
    });
  byId("legend").replaceChildren(...rows);
}

async function load() {
  const { points, drawn_from: total } = await request("GET", `${projectApi()}/map`);
  byKey = new Map(points.map((point) => [point.id, point]));
  plot.points = points;
  plot.selected = new Set(chosen.map((item) => byKey.get(item.id)).filter(Boolean));
  byId("atlas").hidden = !points.length;
  byId("sample").textContent =
    points.length < total
      ? `A sample of ${points.length.toLocaleString()} of ${counted(total)}, with more than their share of the labelled and flagged ones. Actions apply to the sample only.`
      : `${counted(total)}.`;
  colour();
}

function followChanges() {
  const [before, now] = [state, (state = readState())];
  if (now.drawn !== before.drawn) load().catch(fail);
  // The suggestions are swapped only when they change, so that what is typed or said in them stays.
  const changed = now.drawn !== before.drawn || now.added !== before.added;
  if (byId("suggestions").toggleAttribute("data-region", changed)) refresh().catch(fail);
}

/** What an action came to, once its job has ended if it has one. */
async function outcome({ summary, job }) {
  while (job && !job.finished_at) {
    await sleep(JOB_MS);
    job = await request("GET", `${API}/jobs/${job.id}`);
  }
  if (job?.error) throw new Error(job.error);
  return job?.result.summary ?? summary;
}

async function act(action) {
  if (action === "exclude" && !confirm(`Exclude ${counted(chosen.length)}? Explore can restore them.`)) return;
  const value = action === "tag" ? byId("tag").value.trim() : undefined;
  if (value === "") throw new Error("Type a tag first.");
  const items = chosen.map((item) => item.id);
  const summary = await outcome(await request("POST", `${projectApi()}/actions`, { action, value, items }));
  if (action === "exclude") await load();
  return summary;
}

async function take(id, action) {
  const address = `${projectApi()}/suggested-classes`;
  if (action !== "show") return outcome(await request("POST", `${address}/${id}`, { action }));
  const found = (await request("GET", address)).suggestions.find((each) => each.id === id);
  if (!found) throw new Error("The map has been drawn again since.");
  plot.zoom(0);
  select([...found.items, ...found.nearby].map((key) => byKey.get(key)).filter(Boolean));
  byId("plot").focus({ preventScroll: true });
  byId("atlas").scrollIntoView();
}

document.addEventListener("submit", (event) => {
  const { id, dataset } = event.target;
  if (id === "act") submit(event, () => act(event.submitter.value));
  else if (dataset.suggestion) submit(event, () => take(dataset.suggestion, event.submitter.value));
});
byId("atlas").addEventListener("click", ({ target }) => {
  if (target.dataset.zoom) plot.zoom(+target.dataset.zoom);
  if (!target.dataset.drag) return;
  for (const each of target.parentNode.children) each.ariaPressed = each === target;
  plot.moving = byId("plot").classList.toggle("moving", target.dataset.drag === "move");
});
byId("clear").onclick = () => {
  select([]);
  byId("plot").focus();
};
byId("colour").onchange = colour;
byId("find").oninput = showLegend;
onThemeChange(showLegend);
document.addEventListener("refreshed", followChanges);
load().catch(fail);
