// Forms with data-export download a file. It is fetched here, so that a refusal or a note is shown.
import { submit } from "./forms.js";

const QUESTION = "Export Test too? This is recorded, and shown on the dashboard from then on.";

function addressOf(form) {
  const query = new URLSearchParams();
  for (const [name, value] of new FormData(form)) {
    const values = name === "tier" ? value.split(" ") : [value];
    for (const each of values.filter(Boolean)) if (name !== "release") query.append(name, each);
  }
  query.set("test", query.has("test") || query.getAll("split").includes("test"));
  const release = form.elements.release?.value;
  const place = release ? `/${encodeURIComponent(release)}/export` : "";
  return new URL(`${form.getAttribute("action")}${place}?${query}`, location);
}

async function download(form) {
  const address = addressOf(form);
  const splits = address.searchParams.getAll("split");
  const withTest = splits.length ? splits.includes("test") : form.elements.test?.checked;
  if (withTest && form.querySelector("[data-sealed]") && !confirm(QUESTION)) return;
  form.querySelector("[data-status]").textContent = "Exporting…";
  try {
    const response = await fetch(address);
    if (!response.ok) throw new Error((await response.json()).error);
    const name = response.headers.get("Content-Disposition").split("''")[1];
    const href = URL.createObjectURL(await response.blob());
    Object.assign(document.createElement("a"), { href, download: decodeURIComponent(name) }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    return ["Downloaded.", ...JSON.parse(response.headers.get("Goldloop-Notes"))].join(" ");
  } finally {
    form.querySelector("[data-status]").textContent = "";
  }
}

document.addEventListener("submit", (event) => {
  if ("export" in event.target.dataset) submit(event, download);
});
document.addEventListener("change", ({ target: { form } }) => {
  for (const hint of form?.querySelectorAll("[data-hint]") ?? []) {
    hint.hidden = hint.dataset.hint !== form.elements.format.value;
  }
});
