import { element } from "./dom.js";
import { _ } from "./words.js";

const LONG_CHARACTERS = 320;

let media;

const isMedia = (item) => Boolean(item.image || item.record);

/** Fetch the code that these items need, before any is shown. Plain text needs none. */
export async function prepare(items) {
  if (items.some(isMedia)) media ??= await import("./media.js");
}

/** Fetch the images of prepared items that are about to be shown. */
export const prefetch = (items) => items.forEach((item) => item.image && media.picture(item));

/** It stands outside the item's own element, in which spans are counted. */
function showContext(place, context) {
  if (place.nextElementSibling?.matches(".item-context")) place.nextElementSibling.remove();
  if (!context) return;
  const parts = Object.entries(context).flatMap(([name, value]) => [
    element("dt", { dir: "auto" }, name),
    element("dd", { dir: "auto" }, value),
  ]);
  place.after(element("dl", { class: "item-context", "aria-label": _("Context") }, ...parts));
}

/** Put an item on the card, exactly as it was imported. */
export function showItem(place, item) {
  if (isMedia(item)) place.replaceChildren(media.view(item));
  else place.textContent = item.text;
  showContext(place, item.context);
  place.classList.toggle("long", item.text.length > LONG_CHARACTERS);
  // Scrolling lays the page out, so it waits for the frame that has to do that anyway.
  requestAnimationFrame(() => (place.scrollTop = 0));
}

/** Enough of an item to know it by in a message. */
export const excerpt = (item) => [...item.text.slice(0, 240)].slice(0, 100).join("");

/** An item in a list: its thumbnail, its record, or else the given words. */
export const glimpse = (item, words = item.text) => (isMedia(item) ? media.small(item) : words);

export const thumbnail = (item) => item.image && media.small(item);
