import { projectApi, request } from "../api.js";
import { parseClasses } from "../class-lines.js";
import { byId } from "../dom.js";
import { submit } from "../forms.js";
import { refresh } from "../regions.js";

async function saveClasses(form) {
  const edited = [...form.querySelectorAll("[data-class]")].map((row) => ({
    id: Number(row.dataset.class),
    name: row.querySelector("input").value.trim(),
    definition: row.querySelector("textarea").value,
  }));
  const classes = [...edited.filter(({ name }) => name), ...parseClasses(byId("class-lines").value)];
  await request("PATCH", projectApi(), { classes });
  byId("class-lines").value = "";
  await refresh();
  return "Saved.";
}

byId("classes").onsubmit = (event) => submit(event, saveClasses);
