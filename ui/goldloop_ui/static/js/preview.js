// Shows what an import would make of the chosen file, and again whenever an option changes.
import { ApiError, CSRF } from "./api.js";
import { byId, element, say } from "./dom.js";
import { fileField, uploadForm } from "./upload.js";

const START_BYTES = 1_000_000;
const ROLES = ["text", "label", "id"];
const MODALITIES = { text: "Texts", image: "Images", table: "Records of a table" };
const TASKS = { single: "one class each", multilabel: "several classes each", spans: "with spans" };
const SHOWN_CLASSES = 10;
const CELLS = {
  Id: (row) => row.id,
  Item: (row) => row.text,
  Label: (row) => row.label && row.label + (row.gold ? " (Gold)" : ""),
  Split: (row) => row.split,
  Group: (row) => row.group,
  Context: (row) => Object.entries(row.context ?? {}).map((each) => each.join(": ")).join("\n"),
  Annotators: (row) => row.annotators.join(", "),
};

const fields = byId("upload").elements;
const { mostBytes } = byId("preview").dataset;
let asking;

/** Workbooks, archives and Parquet can be read only whole. Any other file can be cut. */
async function startOf(file) {
  const signature = new TextDecoder("latin1").decode(await file.slice(0, 4).arrayBuffer());
  if (!/^(PK|PAR1|ÐÏ|\x1f)/.test(signature)) return file.slice(0, START_BYTES);
  return file.size <= mostBytes ? file : null;
}

async function ask(url, more, signal) {
  const [file] = fileField.files;
  const start = await startOf(file);
  if (!start) return { notes: ["This file is too large to preview. Check it with a dry run."] };
  const body = uploadForm();
  body.set("file", start, file.name);
  for (const option of Object.entries({ cut: start.size < file.size, ...more })) body.set(...option);
  const response = await fetch(url, { method: "POST", headers: CSRF, body, signal });
  if (!response.ok) throw new ApiError(response.status, await response.text());
  return response.json();
}

/** Where the headings are not known, as in a zip, they are typed. */
function offer(name, headings, blank) {
  const tag = headings.length ? "select" : "input";
  const { value, localName } = fields[name];
  if (localName !== tag) fields[name].replaceWith(element(tag, { name }));
  if (headings.length) {
    const names = [...new Set([...headings, value])].filter(Boolean);
    fields[name].replaceChildren(new Option(blank, ""), ...names.map((it) => new Option(it, it)));
  } else fields[name].placeholder = blank;
  fields[name].value = value;
}

function offerContext(headings) {
  const place = byId("context-columns");
  const name = "context_columns";
  const given = new FormData(fileField.form).getAll(name).filter(Boolean);
  const wanted = headings.length ? [...new Set([...headings, ...given])] : [];
  // Drawing the same fields again would take the keyboard's focus away.
  if (place.firstChild && place.dataset.offered === wanted.join()) return;
  place.dataset.offered = wanted.join();
  const box = (value) => {
    const input = element("input", { type: "checkbox", name, value, checked: given.includes(value) });
    return element("label", { class: "check" }, input, value);
  };
  const typed = { name, class: "grow", "aria-label": "Context columns", placeholder: "None" };
  place.replaceChildren(...(wanted.length ? wanted.map(box) : [element("input", typed)]));
}

function offerColumns({ headings = [], questions = [], columns = {} }) {
  for (const role of ROLES) {
    const guess = role in columns && !fields[`${role}_column`].value && (columns[role] ?? "none");
    const asked = role === "label" && questions.length > 0;
    // The column that a tool's answers are gathered in has no name in the user's own form.
    const name = asked ? guess && questions.length === 1 && questions[0] : guess;
    offer(`${role}_column`, asked ? questions : headings, name ? `${name} (automatic)` : "Automatic");
  }
  const others = headings.filter((name) => !Object.values(columns).includes(name));
  offer("group_column", others, "None");
  offerContext(others.filter((name) => !name.includes(",")));
  byId("other-columns").hidden = headings.length > 0 && !others.length && !fields.group_column.value;
}

function table(rows) {
  const shown = Object.entries(CELLS).filter(([, cell]) => rows.some(cell));
  const line = (cells) => element("tr", {}, ...cells);
  const cell = (row, [name, of]) => element("td", { dir: "auto", class: { Item: "wide", Id: "unbroken" }[name] }, of(row));
  return element(
    "table",
    {},
    element("thead", {}, line(shown.map(([name]) => element("th", {}, name)))),
    element("tbody", {}, ...rows.map((row) => line(shown.map((each) => cell(row, each))))),
  );
}

function draw(preview) {
  const { rows = [], classes = [], new_classes: added = [], notes = [] } = preview;
  const kind = [MODALITIES[preview.modality], classes.length ? TASKS[preview.task] : "unlabelled"];
  const count = `${preview.read?.toLocaleString("en")} ${preview.read === 1 ? "row" : "rows"}`;
  say(byId("preview-kind"), rows.length ? `${kind.join(", ")}, going by the first ${count}.` : "");
  const known = classes.length > added.length;
  const badge = (name) =>
    element("bdi", { class: "badge" }, name, known && added.includes(name) && " (new)");
  const rest = classes.length - SHOWN_CLASSES;
  const badges = [...classes.slice(0, SHOWN_CLASSES).map(badge), rest > 0 ? `and ${rest} more` : ""];
  byId("preview-classes").replaceChildren(...badges);
  byId("preview-rows").replaceChildren(rows.length ? table(rows) : "");
  for (const id of ["preview-classes", "preview-rows"]) byId(id).hidden = !byId(id).textContent;
  say(byId("preview-notes"), notes.join(" "));
  say(byId("preview-problem"), preview.problem);
  // With no labels in the file, there is nothing to say of them.
  byId("kinds").hidden = rows.length > 0 && !classes.length && fields.kind.value === "silver";
  offerColumns(preview);
  const choice = fields[preview.choose];
  if (choice instanceof HTMLElement) {
    choice.closest("details")?.setAttribute("open", "");
    choice.focus();
  }
}

/** `more` gives further options, and `then` hears of each preview. Returns a way to ask again. */
export function previewUploads(url, more = () => ({}), then = () => {}) {
  async function show() {
    asking?.abort();
    const { signal } = (asking = new AbortController());
    const chosen = fileField.files.length > 0;
    byId("upload").classList.toggle("chosen", chosen);
    if (!chosen) return;
    byId("preview").ariaBusy = "true";
    const preview = await ask(url, more(), signal).catch((error) => ({ problem: error.message }));
    if (signal.aborted) return;
    byId("preview").ariaBusy = null;
    draw(preview);
    then(preview);
  }
  byId("upload").addEventListener("change", ({ target }) => {
    if (target === fileField) {
      for (const role of [...ROLES, "group"]) fields[`${role}_column`].value = "";
      byId("context-columns").replaceChildren();
    }
    // The page's own listeners may change other options in turn.
    setTimeout(show);
  });
  addEventListener("pageshow", show);
  return show;
}
