import { element } from "./dom.js";
import { _ } from "./words.js";

const SCALES = [1, 2, 4, 8];
const STEPS = { "+": 1, "-": -1 };

/** Show an image or a text over the page. A click or + magnifies an image, and it then scrolls. */
export function zoom(content) {
  const frame = element(
    "div",
    { class: "frame as-typed", dir: "auto", tabindex: 0, autofocus: "" },
    content,
  );
  const isImage = content instanceof Image;
  let step = 0;

  /** The point at (x, y) in the frame stays where it is. */
  function magnify(wanted, x = frame.clientWidth / 2, y = frame.clientHeight / 2) {
    if (!isImage || !SCALES[wanted]) return;
    const ratio = SCALES[wanted] / SCALES[step];
    const [left, top] = [(frame.scrollLeft + x) * ratio - x, (frame.scrollTop + y) * ratio - y];
    step = wanted;
    content.style.width = content.style.height = `${100 * SCALES[step]}%`;
    frame.scrollTo(left, top);
  }

  const button = (key, text, click) =>
    element("button", { type: "button", click }, element("kbd", {}, key), text);
  const dialog = element(
    "dialog",
    {
      class: `zoom ${isImage ? "filled" : ""}`,
      "aria-label": _("Zoom"),
      close: () => dialog.remove(),
    },
    frame,
    element(
      "div",
      { class: "actions" },
      isImage && button("+", _("Closer"), () => magnify(step + 1)),
      isImage && button("−", _("Further"), () => magnify(step - 1)),
      button("Esc", _("Close"), () => dialog.close()),
    ),
  );
  frame.onclick = ({ clientX, clientY }) => {
    const { left, top } = frame.getBoundingClientRect();
    magnify((step + 1) % SCALES.length, clientX - left, clientY - top);
  };
  dialog.onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || !(event.key in STEPS || event.key === "=")) return;
    event.preventDefault();
    if (event.key in STEPS) magnify(step + STEPS[event.key]);
    else if (!event.repeat) dialog.close();
  };
  document.body.append(dialog);
  dialog.showModal();
}
