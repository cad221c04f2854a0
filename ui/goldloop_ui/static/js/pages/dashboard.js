import { drawCurve } from "../chart.js";
import { byId } from "../dom.js";

const DARK = matchMedia("(prefers-color-scheme: dark)");

let axis = "spent";
let drawn;

function draw() {
  const json = byId("curve").querySelector("data").value;
  const wanted = [json, axis, DARK.matches].join();
  if (wanted === drawn) return;
  drawn = wanted;
  const scores = JSON.parse(json);
  const empty = !scores.curve.length && !scores.agreement.length;
  byId("chart").hidden = byId("axis").hidden = empty;
  if (!empty) drawCurve(byId("chart"), { ...scores, metric: byId("chart").dataset.metric }, axis);
}

const buttons = [...byId("axis").children];
for (const button of buttons) {
  button.onclick = () => {
    axis = button.value;
    buttons.forEach((each) => each.setAttribute("aria-pressed", each === button));
    draw();
  };
}
document.addEventListener("refreshed", draw);
DARK.addEventListener("change", draw);
draw();
