// Pages are drawn on the server. To update one, fetch it again and swap the regions that changed.
import { byId, poll } from "./dom.js";

const BUSY_MS = 700;
const CALM_MS = 4000;

let asked = 0;

export async function refresh() {
  const turn = ++asked;
  const response = await fetch(location.href);
  if (response.redirected) return location.reload();
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!response.ok || turn !== asked) return;
  const focused = document.activeElement;
  for (const region of document.querySelectorAll("[data-region]")) {
    const fresh = page.getElementById(region.id);
    if (fresh && fresh.innerHTML !== region.innerHTML) region.replaceChildren(...fresh.childNodes);
  }
  if (!focused.isConnected && focused.id) byId(focused.id)?.focus();
  document.dispatchEvent(new Event("refreshed"));
}

/**
 * Keep a page that has a data-live region up to date, more often while a job is under way.
 * One that is dear to draw says when it is data-settled, and is then left alone between jobs.
 */
export function keepLive() {
  if (!document.querySelector("[data-live]")) return;
  const busy = () => document.querySelector("[data-state=queued], [data-state=running]");
  let due = performance.now() + CALM_MS;
  const check = async () => {
    if (!busy() && (performance.now() < due || document.querySelector("[data-settled]"))) return;
    due = performance.now() + CALM_MS;
    await refresh();
  };
  poll(check, () => BUSY_MS);
}
