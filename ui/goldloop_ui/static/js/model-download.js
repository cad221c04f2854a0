// A form with data-package="URL" downloads the model of the round that its pressed button names.
import { API, request } from "./api.js";
import { submit } from "./forms.js";
import { refresh } from "./regions.js";

const POLL_MS = 400;

async function download(form, round) {
  const url = form.dataset.package;
  form.querySelector("[data-status]").textContent = `Packaging the model of round ${round}…`;
  form.scrollIntoView({ block: "nearest" });
  let { job } = await request("POST", url, { round });
  await refresh();
  while (job.state !== "done") {
    if (job.state === "failed") throw new Error(job.error);
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    job = await request("GET", `${API}/jobs/${job.id}`);
  }
  Object.assign(document.createElement("a"), { href: `${url}?round=${round}`, download: "" }).click();
  return job.result.summary;
}

document.addEventListener("submit", (event) => {
  if (!event.target.dataset.package) return;
  submit(event, (form) =>
    download(form, Number(event.submitter.value)).finally(() => {
      form.querySelector("[data-status]").textContent = "";
    }),
  );
});
