import { element } from "./dom.js";

let loading;

/** Plotly is large, so it is fetched only when there is something to draw. */
function plotly() {
  return (loading ??= new Promise((resolve, reject) => {
    const load = () => resolve(window.Plotly);
    document.head.append(element("script", { src: "/vendor/plotly.js", load, error: reject }));
  }));
}

// Plotly reads tags and entities in every string.
const literal = (text) => text.replace(/[&<>$]/g, (sign) => `&#${sign.charCodeAt(0)};`);
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const number = (value) => value.toLocaleString("en");

/** Of rounds at one place on the axis, the last: it is what that money or those labels bought. */
const latest = (points, axis) =>
  points.filter((point, place) => point[axis] !== points[place + 1]?.[axis]);

function series(points, axis, name, currency, line) {
  const describe = (point) =>
    [
      `<b>${name} ${percent(point.score)}</b>`,
      `${percent(point.low)} to ${percent(point.high)}, n = ${number(point.n)}`,
      `Round ${point.round}: ${number(point.labels)} labels`,
      `Spent ${number(point.spent)} ${literal(currency)}`,
    ].join("<br>");
  return {
    name,
    line,
    x: points.map((point) => point[axis]),
    y: points.map((point) => point.score),
    text: points.map(describe),
    hoverinfo: "text",
    mode: line.dash || points.length > 60 ? "lines" : "lines+markers",
    marker: { size: 6 },
    cliponaxis: false,
  };
}

function band(points, axis, colour) {
  const outline = [...points, ...[...points].reverse()];
  return {
    x: outline.map((point) => point[axis]),
    y: outline.map((point, place) => (place < points.length ? point.high : point.low)),
    mode: "lines",
    fill: "toself",
    fillcolor: colour,
    // A lone point has no band, so the outline shows its interval.
    line: { width: points.length === 1 ? 12 : 0, color: colour },
    hoverinfo: "skip",
    showlegend: false,
  };
}

/** Draw the score against `axis`, which is "spent" or "labels". */
export async function drawCurve(place, { curve, agreement, currency, metric }, axis) {
  const style = getComputedStyle(place);
  const colour = (name) => style.getPropertyValue(`--${name}`).trim();
  const points = latest(curve.length ? curve : agreement, axis);
  const name = curve.length ? `Test ${metric}` : "Agreement";
  const traces = [
    band(points, axis, `${colour("gold")}33`),
    series(points, axis, name, currency, { color: colour("gold-line"), width: 2.5 }),
  ];
  if (agreement.at(-1)?.n > points.at(-1).n) {
    const dotted = { color: colour("muted"), width: 1.5, dash: "dot" };
    traces.push(series(latest(agreement, axis), axis, "Agreement", currency, dotted));
  }
  const spent = currency ? `Spent (${literal(currency)})` : "Spent";
  const common = { fixedrange: true, zeroline: false, automargin: true, gridcolor: colour("line") };
  const layout = {
    margin: { t: 8, r: 12, b: 44, l: 44 },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    font: { family: style.fontFamily, color: colour("muted"), size: 13 },
    hoverlabel: { bgcolor: colour("surface"), font: { color: colour("ink") }, align: "left" },
    showlegend: traces.length > 2,
    legend: { x: 1, y: 0.04, xanchor: "right", yanchor: "bottom" },
    xaxis: {
      ...common,
      title: { text: axis === "spent" ? spent : "Training labels", font: { size: 13 } },
      rangemode: "tozero",
      showgrid: false,
      linecolor: colour("edge"),
    },
    yaxis: {
      ...common,
      tickformat: ".0%",
      ticklabelstandoff: 6,
      range: [Math.max(Math.min(...traces.flatMap((trace) => trace.y)) - 0.05, 0), 1.01],
    },
  };
  await (await plotly()).react(place, traces, layout, { displayModeBar: false, responsive: true });
}
