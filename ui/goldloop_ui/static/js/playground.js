import { projectApi, request } from "./api.js";
import { byId, element, sleep } from "./dom.js";
import { submit } from "./forms.js";

const LISTED = 3;
const WAIT_SECONDS = 1;
const MOST_TRIES = 150;

const percent = (share) => `${(100 * share).toFixed(1)}%`;

const dataUrl = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(new Error("That file cannot be read."));
    reader.readAsDataURL(file);
  });

function recordOf(text) {
  try {
    if (text.trim().startsWith("{")) return JSON.parse(text);
  } catch (error) {
    throw new Error(`That is not a JSON object: ${error.message}`);
  }
  const cells = [...text.matchAll(/^([^:\n]+):(.*)$/gm)];
  if (!cells.length) throw new Error("Write one column on each line, as name: value.");
  return Object.fromEntries(cells.map(([, name, value]) => [name.trim(), value.trim()]));
}

async function itemOf(field) {
  if (field.name === "image") return { image: await dataUrl(field.files[0]) };
  return field.name === "record" ? { record: recordOf(field.value) } : { text: field.value };
}

async function ask(item, place) {
  for (let tries = 1; ; tries++) {
    try {
      return await request("POST", `${projectApi()}/predict`, { ...item, wait: WAIT_SECONDS });
    } catch (error) {
      if (error.status !== 503 || !error.message.includes("being loaded") || tries > MOST_TRIES) {
        throw error;
      }
      if (tries === 1) place.append(element("small", {}, "Loading the model…"), element("progress"));
      await sleep(200);
    }
  }
}

function drawn({ round, predictions: [said] }) {
  const spans = said.spans?.map((span) => `${span.text} (${span.label})`);
  const names = said.label ? [said.label] : (said.labels ?? spans);
  const chances = Object.entries(said.probabilities).sort((a, b) => b[1] - a[1]);
  return [
    element(
      "p",
      { class: "row" },
      element("strong", { dir: "auto" }, names.join(", ") || "Nothing found"),
      ...[said.subclass, ...(said.slots ?? [])].map((it) => it && element("span", { class: "badge" }, it)),
      said.unfamiliar && element("span", { class: "badge failed" }, "Unfamiliar"),
      element("small", {}, `${percent(said.confidence)} confident, by round ${round}.`),
    ),
    said.unfamiliar && element("small", {}, "This is unlike the pool, so the answer deserves little trust."),
    element(
      "dl",
      { class: "chances" },
      ...chances
        .slice(0, Math.max(LISTED, said.labels?.length ?? 0))
        .flatMap(([name, chance]) => [
          element("dt", { dir: "auto" }, name),
          element("dd", {}, element("progress", { value: chance, "aria-hidden": true }), percent(chance)),
        ]),
    ),
  ].filter(Boolean);
}

const field = byId("trial");

field?.form.addEventListener("submit", (event) =>
  submit(event, async () => {
    const place = byId("prediction");
    let shown = [];
    try {
      const item = await itemOf(field);
      const reply = await ask(item, place);
      shown = drawn(reply);
      if (reply.round < reply.latest_round) {
        place.replaceChildren(...shown);
        shown = drawn(await ask({ ...item, round: reply.latest_round }, place));
      }
    } finally {
      place.replaceChildren(...shown);
    }
  }),
);
field?.addEventListener("keydown", (event) => {
  if (field.name !== "text" || event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  field.form.requestSubmit();
});
