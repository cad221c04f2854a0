export const byId = (id) => document.getElementById(id);

/** Make an element. Strings among the children become text, never markup. */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") made.addEventListener(name, value);
    else if (value != null && value !== false) made.setAttribute(name, value);
  }
  made.append(...children.filter(Boolean));
  return made;
}

/** A button that shows its key. `key` may list several, apart by spaces: see keys.js. */
export const keyButton = (key, text, attributes, shown = key) =>
  element(
    "button",
    { type: "button", "data-key": key, ...attributes },
    shown && element("kbd", {}, shown),
    " ",
    element("span", {}, text),
  );

/** Show a message, or hide its place when there is none. */
export function say(place, message) {
  // A screen reader announces the same words again if they are written again.
  if (place.textContent !== (message ?? "")) place.textContent = message ?? "";
  place.hidden = !message;
}

/** How long something has been on screen, within what the API takes. */
export const millisecondsSince = (start) =>
  Math.min(Math.round(performance.now() - start), 2 ** 31);

export const sleep = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));

/** Run a task now and then while the page is in view. A failure waits for the next turn. */
export async function poll(task, pause) {
  for (;;) {
    await sleep(pause());
    if (!document.hidden) await task().catch(() => {});
  }
}
