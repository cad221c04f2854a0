const LONG_CHARACTERS = 320;

/** Put an item on the card, exactly as it was imported. */
export function showItem(place, item) {
  place.textContent = item.text;
  place.classList.toggle("long", item.text.length > LONG_CHARACTERS);
  // Scrolling lays the page out, so it waits for the frame that has to do that anyway.
  requestAnimationFrame(() => (place.scrollTop = 0));
}

/** Enough of an item to know it by in a list. */
export const excerpt = (item) => [...item.text.slice(0, 240)].slice(0, 100).join("");
