// The list is drawn by the server. Each form makes one change, which is previewed, then applied.
import { projectApi, projectPage, request } from "../api.js";
import { parseClasses } from "../class-lines.js";
import { byId, element, say } from "../dom.js";
import { fieldsOf, submit } from "../forms.js";
import { refresh } from "../regions.js";

const forms = [...document.querySelectorAll("[data-change]")];
const formOf = (kind) => forms.find((form) => form.dataset.change === kind);
const entries = () => [...byId("tree").querySelectorAll("[data-class]")];
const classOf = (entry) => JSON.parse(entry.dataset.class);
const lines = (text = "") => text.split("\n").filter((line) => line.trim());
const folded = (text) => text.normalize("NFKC").toLowerCase().replaceAll("_", " ");

let chosen = null;
// What the open form was filled from, so that it cannot overwrite someone else's later edit.
let version = null;
let previewed = null;

const CHANGES = {
  edit: ({ parent, examples, slots, ...rest }) => {
    const to = { ...rest, parent: parent.trim() || null, slots: lines(slots) };
    // An example from YAML may have several lines, which this field would take apart.
    if (examples !== chosen.examples.join("\n")) to.examples = lines(examples);
    return { name: chosen.name, to };
  },
  merge: ({ into, name }) =>
    name.trim() ? { classes: [into, chosen.name], into: name } : { classes: [chosen.name], into },
  split: ({ kind, parts }) => ({
    name: chosen.name,
    into: parseClasses(parts),
    subclasses: kind === "subclasses",
  }),
  narrow: ({ definition }) => ({ name: chosen.name, definition }),
  none_class: () => ({ name: chosen.name }),
  remove: () => ({ name: chosen.name }),
  add: ({ classes, parent, review_none }) => ({
    classes: parseClasses(classes, true).map((each) => ({ parent: parent || null, ...each })),
    review_none,
  }),
  yaml: ({ text }) => ({ text }),
};

function drawList() {
  const words = folded(byId("filter").value).split(/\s+/);
  for (const entry of entries()) {
    const { id, name, definition, examples } = classOf(entry);
    const text = folded([name, definition, ...examples].join(" "));
    entry.parentElement.hidden = !words.every((word) => text.includes(word));
    entry.ariaCurrent = id === chosen?.id ? "true" : null;
  }
  const hidden = entries().map((entry) => entry.parentElement.hidden);
  byId("no-match").hidden = !hidden.length || hidden.includes(false);
}

function fill(form, values) {
  for (const [name, value] of Object.entries(values)) {
    const field = form.querySelector(`[name=${name}]`);
    if (field) field.value = Array.isArray(value) ? value.join("\n") : (value ?? "");
  }
}

/** Show one kind of change, for the class of an entry in the list if it concerns one. */
function open(kind, entry = chosen && byId(`class-${chosen.id}`)) {
  const form = formOf(kind);
  if (!form.dataset.title && !entry) return open("add");
  chosen = form.dataset.title ? null : classOf(entry);
  version = Number(byId("tree").querySelector("[data-version]").dataset.version);
  for (const each of forms) each.hidden = each !== form;
  for (const way of byId("ways").children) way.ariaPressed = String(way.dataset.open === kind);
  byId("ways").hidden = !chosen;
  byId("editing").textContent = chosen?.name ?? form.dataset.title;
  form.reset();
  say(form.querySelector("[data-error]"), "");
  if (kind === "edit" || kind === "narrow") fill(form, chosen);
  if (kind === "yaml") loadYaml(form);
  if (chosen) {
    byId("make-none").hidden = "none" in entry.dataset;
    byId("its-items").href = `${projectPage()}/explore?class=${encodeURIComponent(chosen.name)}`;
  }
  drawList();
}

async function loadYaml(form) {
  const response = await fetch(`${projectApi()}/classes/yaml`).catch(() => null);
  if (!response?.ok) return say(form.querySelector("[data-error]"), "The YAML could not be fetched.");
  const text = await response.text();
  form.elements.text.value ||= text;
}

async function preview(form, kind) {
  // A YAML file states its own version.
  const change = { [kind]: CHANGES[kind](fieldsOf(form)), ...(chosen && { version }) };
  const found = await request("POST", `${projectApi()}/classes/preview`, change);
  if (!found.changes.length) return say(byId("outcome"), found.summary);
  previewed = { ...change, version: found.version };
  byId("changes").replaceChildren(...found.changes.map((each) => element("li", {}, each)));
  byId("cost").textContent = found.summary;
  byId("warnings").replaceChildren(
    ...found.warnings.map((each) => element("p", { class: "notice warning" }, each)),
  );
  say(byId("confirm").querySelector("[data-error]"), "");
  byId("preview").showModal();
}

async function apply() {
  const made = await request("POST", `${projectApi()}/classes/changes`, previewed);
  await refresh();
  byId("preview").close();
  say(byId("outcome"), `Saved as version ${made.version}.`);
  const { add, merge, split } = previewed;
  const name = (merge?.into ?? (add?.classes ?? split?.into)?.[0].name)?.trim();
  const named = entries().find((entry) => classOf(entry).name === name);
  const entry = byId(`class-${chosen?.id}`) ?? named ?? entries()[0];
  open("edit", entry);
  entry?.focus();
}

for (const form of forms) {
  form.onsubmit = (event) => {
    say(byId("outcome"), "");
    submit(event, () => preview(form, event.submitter?.value || form.dataset.change));
  };
}
for (const opener of document.querySelectorAll("[data-open]")) {
  opener.onclick = () => {
    open(opener.dataset.open);
    formOf(opener.dataset.open).querySelector("textarea, [list]").focus();
  };
}
byId("tree").onclick = ({ target }) => {
  const entry = target.closest("[data-class]");
  if (entry) open("edit", entry);
};
byId("filter").closest("section").onkeydown = (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const enters = event.key === "Enter" && event.target === byId("filter");
  if (event.isComposing || !(step || enters)) return;
  event.preventDefault();
  const stops = [byId("filter"), ...entries().filter((entry) => !entry.parentElement.hidden)];
  const next = stops[stops.indexOf(event.target) + (step ?? 1)];
  next?.focus();
  next?.click();
};
byId("yaml-file").onchange = async ({ target }) => {
  if (target.files.length) formOf("yaml").elements.text.value = await target.files[0].text();
};
byId("filter").oninput = drawList;
byId("confirm").onsubmit = (event) => submit(event, apply);
byId("cancel").onclick = () => byId("preview").close();

// A refresh may replace the list, which must keep its filter and its place.
let scrolled = 0;
byId("tree").addEventListener("scroll", ({ target }) => (scrolled = target.scrollTop), true);
document.addEventListener("refreshed", () => {
  drawList();
  byId("tree").querySelector("ul").scrollTop = scrolled;
});

const asked = new URLSearchParams(location.search).get("class");
const first = entries().find((entry) => classOf(entry).name === asked) ?? entries()[0];
open("edit", first);
if (asked) first?.scrollIntoView({ block: "nearest" });
