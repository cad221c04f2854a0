import { ApiError, CSRF, projectApi } from "./api.js";
import { byId } from "./dom.js";

const KINDS = {
  unlabelled: { ignore_labels: true },
  silver: {},
  gold: { gold: true },
  test: { gold: true, split: "test" },
};

export const fileField = byId("upload").elements.file;

export function uploadForm() {
  const form = new FormData();
  for (const field of byId("upload").querySelectorAll("input, select")) {
    if (field.type === "file") form.set("file", field.files[0]);
    else if (field.type === "radio" && field.checked) {
      for (const option of Object.entries(KINDS[field.value])) form.set(...option);
    } else if (field.checked && form.has(field.name)) {
      form.set(field.name, `${form.get(field.name)},${field.value}`);
    } else if (field.checked || (field.matches("select, :read-write") && field.value.trim())) {
      form.set(field.name, field.value);
    }
  }
  return form;
}

/** The server would refuse it too, but only after a long wait. */
export function requireSize() {
  const most = Number(fileField.dataset.mostBytes);
  if (fileField.files[0]?.size > most) {
    throw new Error(`The file is over the limit of ${most.toLocaleString("en")} bytes. Split it.`);
  }
}

/** Send the chosen file with its options. This is not `fetch`, which reports no progress. */
export function upload(project, to = "items", more = {}) {
  requireSize();
  const form = uploadForm();
  for (const option of Object.entries(more)) form.set(...option);
  const bar = byId("upload").querySelector("progress");
  const sending = new XMLHttpRequest();
  sending.open("POST", `${projectApi(project)}/${to}`);
  for (const header of Object.entries(CSRF)) sending.setRequestHeader(...header);
  sending.upload.onprogress = ({ loaded, total }) => (bar.value = loaded / total || 0);
  bar.value = 0;
  bar.hidden = false;
  return new Promise((resolve, reject) => {
    sending.onloadend = () => {
      bar.hidden = true;
      if (sending.status === 202) resolve(JSON.parse(sending.responseText).job);
      else reject(new ApiError(sending.status, sending.responseText));
    };
    sending.send(form);
  });
}
