import { drawCurve } from "../chart.js";
import { byId } from "../dom.js";

const DARK = matchMedia("(prefers-color-scheme: dark)");
const buttons = [...byId("axis").children];

let chosen;
let drawn;

function draw() {
  const json = byId("curve").querySelector("data").value;
  const wanted = [json, chosen, DARK.matches].join();
  if (wanted === drawn) return;
  drawn = wanted;
  const chart = JSON.parse(json);
  byId("chart").hidden = byId("axis").hidden = !chart;
  if (!chart) return;
  const axis = chosen ?? chart.first_axis;
  for (const button of buttons) {
    button.setAttribute("aria-pressed", button.value === axis);
    // Only answers from the labelling pages are timed.
    button.disabled = button.value === "hours" && !chart.curve.at(-1).hours;
  }
  drawCurve(byId("chart"), chart, chart.axes[axis]);
}

for (const button of buttons) {
  button.onclick = () => {
    chosen = button.value;
    draw();
  };
}
document.addEventListener("refreshed", draw);
DARK.addEventListener("change", draw);
draw();
