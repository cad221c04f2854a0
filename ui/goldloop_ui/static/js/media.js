// Items that are not plain text: images and the rows of tables.
import { element, keyButton } from "./dom.js";
import { zoom } from "./zoom.js";
import { _ } from "./words.js";

// Up to this size an image is drawn as square pixels, where smoothing would only blur it.
const TINY_PIXELS = 64;
const WIDE_CHARACTERS = 28;

const pictures = new WeakMap();

function sharpen(image) {
  const size = Math.max(image.naturalWidth, image.naturalHeight);
  image.classList.toggle("tiny", size <= TINY_PIXELS);
}

function image(src, item, attributes) {
  const load = ({ target }) => sharpen(target);
  const error = ({ target }) => {
    target.alt = _("This image could not be loaded. Reload the page to try again.");
    pictures.delete(item);
  };
  return element("img", { src, alt: item.text, draggable: "false", load, error, ...attributes });
}

/** An item's image. It is fetched on the first call, and kept for as long as the item is. */
export function picture(item) {
  if (!pictures.has(item)) pictures.set(item, image(item.image, item));
  return pictures.get(item);
}

/** Open an item as large as the window. */
export const enlarge = (item) =>
  zoom(item.image ? image(item.image, item) : item.record ? record(item) : item.text);

function record(item) {
  const cell = ([name, value]) => {
    const text = typeof value === "object" ? JSON.stringify(value) : String(value);
    const missing = value === null || value === "";
    return element(
      "div",
      { class: text.length > WIDE_CHARACTERS && "whole" },
      element("dt", { dir: "auto" }, name),
      element(
        "dd",
        { dir: "auto" },
        missing ? element("em", { class: "missing" }, _("missing")) : text,
      ),
    );
  };
  return element("dl", { class: "record" }, ...Object.entries(item.record).map(cell));
}

export function view(item) {
  if (!item.image) return record(item);
  const frame = { class: "picture", click: () => enlarge(item) };
  return element("div", frame, picture(item), keyButton("=", _("Zoom"), { class: "small" }));
}

export const small = (item) =>
  item.image ? image(item.thumbnail, item, { class: "thumbnail" }) : record(item);

// Thumbnails that the server drew.
for (const each of document.querySelectorAll("img.thumbnail")) {
  if (each.complete) sharpen(each);
  else each.onload = () => sharpen(each);
}
