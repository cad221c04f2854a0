import { projectApi, request } from "../api.js";
import { byId, say } from "../dom.js";
import { prepare } from "../item.js";
import { LANGUAGE } from "../words.js";

const MOST = 500;
export const POLL_MS = 3000;

/** Fetch the head of the chosen lane, and bring the lanes' counts up to date. */
export async function fetchCases(count) {
  const query = new URLSearchParams({
    lane: byId("review").dataset.lane,
    count: Math.min(count, MOST),
  });
  const { cases, waiting } = await request("GET", `${projectApi()}/reviews?${query}`);
  const counts = { ...waiting, all: waiting.doubt + waiting.test + waiting.flag + waiting.audit };
  for (const place of document.querySelectorAll("[data-count]")) {
    const count = counts[place.dataset.count];
    place.textContent = count?.toLocaleString(LANGUAGE) ?? "";
    const wanted = count || cases.some(({ chosen }) => chosen === place.dataset.count);
    if (place.parentElement.matches("[data-occasional]")) place.parentElement.hidden = !wanted;
  }
  await prepare(cases.map(({ item }) => item));
  return cases;
}

export const sendReviews = (reviews) => request("POST", `${projectApi()}/reviews`, { reviews });

export const showError = (error) => say(byId("error"), error?.message);

export function showCard(wanted) {
  byId("card").hidden = !wanted;
  byId("idle").hidden = wanted;
}
