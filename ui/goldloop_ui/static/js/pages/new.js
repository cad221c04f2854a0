import { API, projectApi, projectPage, request } from "../api.js";
import { parseClasses } from "../class-lines.js";
import { byId } from "../dom.js";
import { fieldsOf, submit } from "../forms.js";
import { fileField, upload } from "../upload.js";

// If the upload fails, the project already exists, and trying again must not be refused for that.
let created = null;

async function create(form) {
  const { name, ...settings } = fieldsOf(form);
  settings.classes = parseClasses(byId("class-lines").value);
  if (created === name.trim()) await request("PATCH", projectApi(created), settings);
  else created = (await request("POST", `${API}/projects`, { name, ...settings })).name;
  if (fileField.files.length) await upload(created);
  location.assign(`${projectPage(created)}/data`);
}

byId("new").onsubmit = (event) => submit(event, create);
fileField.onchange = () => byId("upload").classList.toggle("chosen", fileField.files.length > 0);
