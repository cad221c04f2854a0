// An element with data-key is pressed by that key, so what the page shows is what the keys do.
// It may list several keys, apart by spaces. "Undo" stands for Ctrl+Z.
// Text fields keep their keys, except that one marked data-passes-keys gives them up while empty.

const IME_KEY_CODE = 229;
const SHIFTED = { Digit1: "!", Slash: "?", Equal: "+", Semicolon: "+", Comma: "<", Period: ">" };
const PLAIN = { Minus: "-", Comma: ",", Period: ".", Slash: "/", Semicolon: ";" };
// What a Japanese IME types for those keys.
const KANA = { ー: "-", "、": ",", "。": ".", "・": "/" };

/** Whether an IME has this key. Safari ends composition before it reports the closing Enter. */
export const inIme = (event) => event.isComposing || event.keyCode === IME_KEY_CODE;

function keyOf(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) {
    const undo = event.key.toLowerCase() === "z" && !event.altKey && !event.shiftKey;
    return undo ? "Undo" : null;
  }
  if (!inIme(event) && event.key !== "Process") return event.key.normalize("NFKC");
  // An IME hides the character, but not which key it was.
  if (event.shiftKey) return SHIFTED[event.code];
  return PLAIN[event.code] ?? /^(?:Digit|Numpad)(\d)$/.exec(event.code)?.[1];
}

function controlFor(key) {
  if (!key || document.querySelector("dialog[open]")) return null;
  const controls = document.querySelectorAll(`[data-key~="${CSS.escape(key)}"]`);
  return [...controls].find((each) => !each.closest("[hidden], details:not([open])"));
}

const press = (control) => (control.matches("input") ? control.focus() : control.click());
const passesKeys = (target) => target.matches("[data-passes-keys]");

export const isTextField = (target) =>
  target.matches("textarea, select, input:not([type=checkbox], [type=radio])");

/** Whether a key pressed here is typing, and not a command. */
export const keepsKeys = (target) => isTextField(target) && !(passesKeys(target) && !target.value);

let composing = false;

/** Empty a field. Only losing the focus makes an IME drop what it is composing. */
export function clearField(field) {
  if (!field.value) return;
  const interrupt = composing && document.activeElement === field;
  if (interrupt) field.blur();
  field.value = "";
  if (interrupt) field.focus({ preventScroll: true });
}

// An IME types its character whatever a keydown handler says, so one press arrives twice, as a key
// and as input, in an order that depends on the browser. This is the first of such a pair.
let first = null;

function isEcho(key, type) {
  const echo = first?.key === key && first.type !== type;
  first = echo ? null : { key, type };
  return echo;
}

function onKeyDown(event) {
  const { target } = event;
  const key = keyOf(event);
  if (event.defaultPrevented) return;
  if (key === "Enter" && event.repeat) return event.preventDefault();
  if (key === "Enter" && target.matches("a, button, summary")) return;
  if (keepsKeys(target)) return;
  const control = controlFor(key);
  if (!control) return;
  event.preventDefault();
  const echo = inIme(event) && isEcho(key, "keydown");
  if (!echo && !event.repeat) press(control);
}

function onInput(event) {
  const { target } = event;
  if (!passesKeys(target) || !event.inputType?.startsWith("insert")) return;
  const key = target.value.normalize("NFKC").replace(/^.$/, (typed) => KANA[typed] ?? typed);
  if (key.length !== 1 || event.inputType === "insertFromPaste") return;
  const control = controlFor(key);
  // The card that the key brought up may have no such control, and the echo must still go.
  if (!control && first?.key !== key) return;
  clearField(target);
  if (!isEcho(key, "input") && control) press(control);
}

export function listenForKeys() {
  document.addEventListener("keydown", onKeyDown);
  document.addEventListener("input", onInput, { capture: true });
  document.addEventListener("compositionstart", () => (composing = true));
  document.addEventListener("compositionend", () => (composing = false));
  document.addEventListener("keyup", () => (first = null));
  // A clicked button would keep the focus, and take the next Enter for itself.
  document.addEventListener("mousedown", (event) => {
    if (event.target.closest("button[data-key]")) event.preventDefault();
  });
}
