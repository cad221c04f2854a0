import { API, projectApi, projectPage, request } from "../api.js";
import { parseClasses } from "../class-lines.js";
import { byId, sleep } from "../dom.js";
import { fieldsOf, submit } from "../forms.js";
import { previewUploads } from "../preview.js";
import { fileField, requireSize, upload } from "../upload.js";

const POLL_MS = 200;
// A longer import is better followed on the Data page.
const PATIENCE_MS = 10_000;

// If the import fails, the project already exists, and trying again must not be refused for that.
let created = null;
let unlabelled = false;

/** A single line of bare names may part them with commas, as the command does. */
function classLines() {
  const { value } = byId("class-lines");
  return /[\n\t：]|: /.test(value.trim()) ? value : value.replace(/[,、，]\s*/g, "\n");
}

/** Import the file, and say whether that left items to label. */
async function importFile(form) {
  let job = await upload(created.name);
  form.querySelector("[data-status]").textContent = "Importing…";
  const until = performance.now() + PATIENCE_MS;
  while (!job.finished_at && performance.now() < until) {
    await sleep(POLL_MS);
    job = await request("GET", `${API}/jobs/${job.id}`);
  }
  form.querySelector("[data-status]").textContent = "";
  if (job.error) throw new Error(job.error);
  return job.result?.added > job.result?.labelled;
}

async function create(form) {
  requireSize();
  const { name, task, ...settings } = fieldsOf(form);
  const nested = "nested" in form.querySelector("[name=task]:checked").dataset;
  settings.classes = parseClasses(classLines(), nested);
  if (unlabelled && fileField.files.length && !settings.classes.length) {
    byId("class-lines").focus();
    throw new Error("This file has no labels, so name the classes.");
  }
  if (created?.name === name.trim() && created.task === task) {
    await request("PATCH", projectApi(created.name), settings);
  } else {
    created = await request("POST", `${API}/projects`, { name, task, ...settings });
  }
  const ready = fileField.files.length && (await importFile(form));
  location.assign(`${projectPage(created.name)}/${ready && settings.alone ? "label" : "data"}`);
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
    unlabelled = found.rows?.length > 0 && !found.classes.length;
    if (!taskChosen && found.task) task.value = found.task;
    showTaskFields();
  },
);
byId("task").onclick = () => (taskChosen = true);
byId("task").onchange = () => {
  showTaskFields();
  preview();
};
// Until the user has typed a name, it is the file's.
const { name } = byId("new").elements;
function nameAfterFile() {
  name.defaultValue = fileField.files[0]?.name.replace(/(.)\.\w+(\.gz)?$/, "$1") ?? "";
}
fileField.addEventListener("change", nameAfterFile);
// A file may be chosen before this script has come.
addEventListener("pageshow", nameAfterFile);
// A reload may bring back the task that was chosen.
addEventListener("pageshow", showTaskFields);
