import { API, projectApi, projectPage, request } from "../api.js";
import { parseClasses } from "../class-lines.js";
import { byId } from "../dom.js";
import { fieldsOf, submit } from "../forms.js";
import { previewUploads } from "../preview.js";
import { fileField, requireSize, upload } from "../upload.js";

// If the upload fails, the project already exists, and trying again must not be refused for that.
let created = null;

async function create(form) {
  requireSize();
  const { name, task, ...settings } = fieldsOf(form);
  const nested = "nested" in form.querySelector("[name=task]:checked").dataset;
  settings.classes = parseClasses(byId("class-lines").value, nested);
  if (created?.name === name.trim() && created.task === task) {
    await request("PATCH", projectApi(created.name), settings);
  } else {
    created = await request("POST", `${API}/projects`, { name, task, ...settings });
  }
  if (fileField.files.length) await upload(created.name);
  location.assign(`${projectPage(created.name)}/data`);
}

function showTaskFields() {
  for (const each of document.querySelectorAll("[data-task]")) {
    each.hidden = each.disabled = each.dataset.task !== byId("new").elements.task.value;
  }
}

byId("new").onsubmit = (event) => submit(event, create);

// Until the user has chosen a task, the file's labels choose it.
const { task } = byId("new").elements;
let taskChosen = false;
const preview = previewUploads(
  `${API}/preview`,
  () => (taskChosen ? { task: task.value } : {}),
  (found) => {
    if (!taskChosen && found.task) task.value = found.task;
    showTaskFields();
  },
);
byId("task").onclick = () => (taskChosen = true);
byId("task").onchange = () => {
  showTaskFields();
  preview();
};
// A reload may bring back the task that was chosen.
addEventListener("pageshow", showTaskFields);
