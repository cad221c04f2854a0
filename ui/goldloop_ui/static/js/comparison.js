import { element } from "./dom.js";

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
    ...line("You said", wrong && words(label)),
    ...line("Right answer", accepted.map(words).join(" or "), "strong"),
    ...line("The change", intricate && Widget.contrast(accepted[0], label, item)),
    ...line("Why", explanation),
  );
}
