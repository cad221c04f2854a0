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
const number = (value) => value.toLocaleString("en", { maximumFractionDigits: value < 1 ? 4 : 2 });

/** The rounds that no later one has overtaken on this axis, as `_latest` in pages/charts.py. */
const latest = (points, axis) =>
  points.filter((point, place) => points.slice(place + 1).every((it) => it[axis] > point[axis]));

function series(points, axis, name, currency, line, symbol) {
  const describe = ({ score, low, high, n, round, labels, spent, hours }) =>
    [
      `<b>${name} ${percent(score)}</b>`,
      `${percent(low)} to ${percent(high)}${n ? `, n = ${number(n)}` : ""}`,
      `${round ? `Round ${round}: ` : ""}${number(labels)} labels`,
      `Spent ${number(spent)} ${literal(currency)}${hours ? ` in ${hours.toFixed(1)} hours` : ""}`,
    ].join("<br>");
  return {
    name,
    line,
    x: points.map((point) => point[axis]),
    y: points.map((point) => point.score),
    text: points.map(describe),
    hoverinfo: "text",
    mode: line.dash || points.length > 60 ? "lines" : "lines+markers",
    marker: { size: symbol ? 8 : 6, symbol },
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
  };
}

/** The lines of the target and the budget, with their names. */
function limits({ target, budget }, axis, colour) {
  const shapes = [];
  const annotations = [];
  const mark = (color, line, note) => {
    if (line) shapes.push({ type: "line", line: { color, width: 1 }, ...line });
    const bgcolor = colour("surface");
    annotations.push({ showarrow: false, yanchor: "bottom", font: { color }, bgcolor, ...note });
  };
  if (target) {
    const line = { xref: "paper", x0: 0, x1: 1, y0: target, y1: target };
    const corner = { xref: "paper", x: 1, xanchor: "right", y: target, yshift: 1 };
    mark(colour("good"), line, { text: `Target ${percent(target)}`, ...corner });
  }
  if (axis.budget !== null) {
    const x = Math.min(axis.budget, axis.end);
    const line = x < axis.end && { yref: "paper", y0: 0, y1: 1, x0: x, x1: x };
    const text = `Budget ${literal(budget)}${line ? "" : " →"}`;
    const [xanchor, xshift] = x < axis.end / 4 ? ["left", 4] : ["right", -4];
    mark(colour("muted"), line, { text, x, xanchor, xshift, yref: "paper", y: 0.01 });
  }
  return { shapes, annotations };
}

/** Draw a chart, as pages/charts.py describes it, against one of its axes. */
export async function drawCurve(place, chart, axis) {
  const style = getComputedStyle(place);
  const colour = (name) => style.getPropertyValue(`--${name}`).trim();
  const parts = axis.name === "labels" ? chart.retraced : [];
  const lines = [
    [chart.forecast, "Forecast", { color: colour("muted"), width: 2, dash: "6px,4px" }, "muted"],
    [chart.agreement, "Agreement", { color: colour("muted"), width: 1.5, dash: "dot" }],
    [parts, "Part of the labels", { color: colour("gold-line"), width: 1.5 }, "gold", "circle-open"],
    [chart.curve, chart.name, { color: colour("gold-line"), width: 2.5 }, "gold"],
  ];
  const traces = lines.flatMap(([all, name, line, shade, symbol]) => {
    const points = latest(all, axis.name);
    const bands = shade ? [band(points, axis.name, `${colour(shade)}2b`)] : [];
    return all.length ? [...bands, series(points, axis.name, name, chart.currency, line, symbol)] : [];
  });
  const common = { fixedrange: true, zeroline: false, automargin: true, gridcolor: colour("line") };
  const layout = {
    ...limits(chart, axis, colour),
    margin: { t: 8, r: 12, b: 44, l: 44 },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    font: { family: style.fontFamily, color: colour("muted"), size: 13 },
    hoverlabel: { bgcolor: colour("surface"), font: { color: colour("ink") }, align: "left" },
    showlegend: false,
    xaxis: {
      ...common,
      title: { text: literal(axis.title), font: { size: 13 } },
      range: [0, axis.end],
      showgrid: false,
      linecolor: colour("edge"),
    },
    yaxis: { ...common, tickformat: ".0%", ticklabelstandoff: 6, range: [axis.lowest, 1.01] },
  };
  await (await plotly()).react(place, traces, layout, { displayModeBar: false, responsive: true });
}
