import { element } from "./dom.js";
import { _, either } from "./words.js";

/** An annotator's answer, if it is given, beside the right ones and the reviewer's note. */
export function comparison(Widget, { item, label, accepted, explanation }) {
  const words = (value) => Widget.describe(value, item);
  const line = (title, text, tag = "span") => {
    const said = element(tag, { class: "as-typed", dir: "auto" }, text);
    return text ? [element("dt", {}, title), element("dd", {}, said)] : [];
  };
  const wrong = label !== undefined;
  // Where an answer has many parts, the one that differs is hard to spot.
  const intricate = wrong && Widget.toMarks && Math.min(label.length, accepted[0].length) > 2;
  return element(
    "dl",
    { class: "comparison" },
    ...line(_("You said"), wrong && words(label)),
    ...line(_("Right answer"), either(accepted.map(words)), "strong"),
    ...line(_("The change"), intricate && Widget.contrast(accepted[0], label, item)),
    ...line(_("Why"), explanation),
  );
}
