import { projectApi, request } from "./api.js";
import { byId, element } from "./dom.js";
import { classKey } from "./widgets/class-picker.js";

/** Fetch the classes and guidelines, and fill the page's dialog for them if it has one. */
export async function loadGuide() {
  const guide = await request("GET", `${projectApi()}/guide`);
  const opener = byId("show-guide");
  if (opener) opener.onclick = () => open(guide);
  return guide;
}

function open({ guidelines, classes }) {
  const path = ({ name, parent }) => (parent ? `${parent} › ${name}` : name);
  const entry = (each, place) =>
    element(
      "div",
      {},
      element("dt", {}, element("kbd", {}, classKey(classes, place)), " ", path(each)),
      element("dd", { dir: "auto" }, each.definition),
      ...each.examples.map((text) => element("dd", { dir: "auto" }, element("q", {}, text))),
    );
  byId("guidelines").textContent = guidelines;
  byId("definitions").replaceChildren(...classes.map(entry));
  byId("guide").showModal();
}
