import { projectApi, request } from "../api.js";
import { byId, element, sleep } from "../dom.js";
import { fieldsOf, submit } from "../forms.js";
import { refresh } from "../regions.js";
import { upload } from "../upload.js";

const TYPING_MS = 250;
const EDGES = ["left", "top", "right", "bottom"];
const ADDRESS = `${projectApi()}/hard-cases`;
const form = byId("recipe");

function recipe() {
  const given = fieldsOf(form);
  const kinds = [...form.querySelectorAll("[data-kind]:checked")].map((each) => each.value);
  if (!kinds.length) throw new Error("Choose at least one kind.");
  const key = byId("seed") ? { phrase: given.phrase } : { region: EDGES.map((it) => given[it]) };
  return { item: given.item, keep: given.keep, kinds, ...key };
}

function summary({ candidates: { length }, keep, cost, affordable }) {
  const digits = { minimumFractionDigits: 2, trailingZeroDisplay: "stripIfInteger" };
  const money = form.dataset.money.replace("{}", cost.toLocaleString("en", digits));
  const counted = `${length} candidate${length === 1 ? "" : "s"}.`;
  const end = affordable ? "." : ", which is more than the budget has left.";
  return `${counted} Answering ${keep} costs about ${money}${end}`;
}

function show(text, kind, { counts = {}, candidates = [] } = {}) {
  const [words, list] = byId("proposal").children;
  const draw = ({ kind, text, image }) =>
    element(
      "li",
      {},
      image ? element("img", { src: image, alt: "" }) : element("span", { dir: "auto" }, text),
      element("span", { class: "badge" }, kind),
    );
  Object.assign(words, { textContent: text, className: kind });
  list.replaceChildren(...candidates.map(draw));
  list.hidden = !candidates.length;
  for (const { value } of form.querySelectorAll("[data-kind]")) {
    byId(`count-${value}`).textContent = counts[value] ?? "";
  }
}

let turn = 0;

async function update() {
  const mine = ++turn;
  if (byId("region")) {
    const [left, top, right, bottom] = EDGES.map((each) => form.elements[each].value);
    byId("region").style.inset = `${top}% ${100 - right}% ${100 - bottom}% ${left}%`;
  } else if (!form.elements.phrase.value.trim()) {
    return show("Give the key phrase to see how many there would be, and their cost.", "muted");
  }
  await sleep(TYPING_MS);
  if (mine !== turn) return;
  try {
    const proposal = await request("POST", `${ADDRESS}/preview`, recipe());
    if (mine === turn) show(summary(proposal), "", proposal);
  } catch (error) {
    if (mine === turn) show(error.message, "failure");
  }
}

function followSelection(text) {
  document.addEventListener("selectionchange", () => {
    const selection = getSelection();
    const words = selection.toString().replace(/\s+/g, " ").trim();
    if (!words || ![selection.anchorNode, selection.focusNode].every((it) => text.contains(it))) {
      return;
    }
    form.elements.phrase.value = words;
    update();
  });
}

function followDrag(canvas) {
  const place = ({ clientX, clientY }) => {
    const { x, y, width, height } = canvas.getBoundingClientRect();
    const shares = [(clientX - x) / width, (clientY - y) / height];
    return shares.map((share) => Math.round(100 * Math.min(Math.max(share, 0), 1)));
  };
  canvas.onpointerdown = (down) => {
    const [x, y] = place(down);
    canvas.setPointerCapture(down.pointerId);
    canvas.onlostpointercapture = () => (canvas.onpointermove = null);
    canvas.onpointermove = (move) => {
      const [u, v] = place(move);
      if (u === x || v === y) return;
      const edges = [Math.min(x, u), Math.min(y, v), Math.max(x, u), Math.max(y, v)];
      EDGES.forEach((name, at) => (form.elements[name].value = edges[at]));
      update();
    };
  };
}

if (form) {
  form.oninput = update;
  form.onsubmit = (event) =>
    submit(event, async () => {
      await request("POST", ADDRESS, recipe());
      await refresh();
      return "Started. The picks appear under Generations.";
    });
  // Enter after typing a phrase must not spend anything before the count is seen.
  form.onkeydown = (event) => {
    if (event.key === "Enter" && event.target.matches("input")) event.preventDefault();
  };
  if (byId("seed")) followSelection(byId("seed"));
  else followDrag(byId("canvas"));
  update();
}

byId("paraphrases").onsubmit = (event) =>
  submit(event, async () => {
    await upload();
    await refresh();
    return "Uploaded.";
  });
