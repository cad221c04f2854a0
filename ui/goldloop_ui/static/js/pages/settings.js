import { projectApi, request } from "../api.js";
import { parseClasses } from "../class-lines.js";
import { byId } from "../dom.js";
import { submit } from "../forms.js";
import { refresh } from "../regions.js";

const part = (row, name) => row.querySelector(`[data-part=${name}]`);

function hierarchy(row, rows) {
  const parent = part(row, "parent").value.trim();
  const threshold = part(row, "threshold");
  // The parent may be getting a new name in this very change.
  const named = rows.map((each) => part(each, "name")).find((each) => each.defaultValue === parent);
  return {
    parent: (named?.value.trim() ?? parent) || null,
    threshold: threshold.value === "" ? null : threshold.valueAsNumber,
  };
}

async function saveClasses(form) {
  const nested = "nested" in form.dataset;
  const edited = [...form.querySelectorAll("[data-class]")].map((row, _, rows) => ({
    id: Number(row.dataset.class),
    name: part(row, "name").value.trim(),
    definition: part(row, "definition").value,
    ...(nested && hierarchy(row, rows)),
  }));
  const added = parseClasses(byId("class-lines").value, nested);
  await request("PATCH", projectApi(), {
    classes: [...edited.filter(({ name }) => name), ...added],
  });
  byId("class-lines").value = "";
  await refresh();
  return "Saved.";
}

byId("classes").onsubmit = (event) => submit(event, saveClasses);
