// A form with data-request="METHOD URL" sends its fields to the API as JSON. It may also have:
//   data-confirm  a question to ask first       data-next    where to go afterwards
//   data-done     what to say afterwards        data-reset   empty the fields afterwards
//   data-reveal   a field of the reply to show, for copying
// A number field with data-percent shows a share in percent. Fields with data-many and one name make a list.
import { request } from "./api.js";
import { say } from "./dom.js";
import { refresh } from "./regions.js";
import { _ } from "./words.js";

function valueOf(field) {
  if (field.type === "checkbox") return field.checked;
  if ("percent" in field.dataset && field.value) return +(field.value / 100).toPrecision(12);
  if (field.type === "number") return field.value === "" ? null : field.valueAsNumber;
  return "json" in field.dataset ? JSON.parse(field.value) : field.value;
}

/** A form's enabled fields, without those of an upload, which travel with its file. */
export function fieldsOf(form) {
  const fields = [...form.querySelectorAll("[name]:enabled")].filter(
    (each) => !each.closest("#upload") && (each.type !== "radio" || each.checked),
  );
  const all = ({ name }) => fields.filter((each) => each.name === name).map(valueOf);
  return Object.fromEntries(
    fields.map((each) => [each.name, "many" in each.dataset ? all(each) : valueOf(each)]),
  );
}

/** Do a form's work, once at a time, and show its failure or the message it returns. */
export async function submit(event, work) {
  event.preventDefault();
  const form = event.target;
  if (form.ariaBusy) return;
  const status = form.querySelector("[data-status]") ?? {};
  form.ariaBusy = "true";
  status.textContent = "";
  say(form.querySelector("[data-error]"), "");
  try {
    status.textContent = (await work(form)) ?? "";
  } catch (error) {
    say(form.querySelector("[data-error]"), error.message);
  } finally {
    form.ariaBusy = null;
  }
}

async function send(form) {
  const { dataset } = form;
  if (dataset.confirm && !confirm(dataset.confirm)) return;
  const [method, url] = dataset.request.split(" ");
  const fields = fieldsOf(form);
  const reply = await (method === "DELETE"
    ? request(method, `${url}?${new URLSearchParams(fields)}`.replace(/\?$/, ""))
    : request(method, url, fields));
  if (dataset.next) return location.assign(dataset.next);
  if ("reset" in dataset) form.reset();
  if (dataset.reveal) reveal(form.querySelector("[data-secret]"), reply[dataset.reveal]);
  await refresh();
  return dataset.done;
}

function reveal(place, secret) {
  const [field, button] = place.querySelectorAll("input, button");
  place.hidden = !secret;
  field.value = secret ?? "";
  button.textContent = _("Copy");
  button.onclick = async () => {
    field.select();
    // Only secure pages have a clipboard, and a team's server may be on plain HTTP.
    if (navigator.clipboard) await navigator.clipboard.writeText(secret);
    else document.execCommand("copy");
    button.textContent = _("Copied");
  };
  button.focus();
}

export function listenForForms() {
  document.addEventListener("submit", (event) => {
    if (event.target.dataset.request) submit(event, send);
  });
  document.addEventListener("change", ({ target }) => {
    if ("submit" in target.dataset) target.form.requestSubmit();
  });
}
