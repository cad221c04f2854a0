// What the points are coloured by. Each group also has a shape, and its name on the map.
const HUES = [255, 30, 150, 320, 85, 200, 0, 125, 290, 55, 175];
const DARK = matchMedia("(prefers-color-scheme: dark)");
const TIERS = {
  silver: "Silver",
  silver_ambiguous: "Silver, ambiguous",
  gold_verified: "Gold",
  gold_free_variation: "Gold, several right",
};
// Corners, the first one's angle in turns, and how far every other corner is drawn in.
const SHAPES = [[12, 0, 1], [3, 0, 1], [4, 0.125, 1], [4, 0, 1], [3, 0.5, 1], [8, 0, 0.45], [8, 0.125, 0.45]];
const NAME_SAMPLE = 60;

const unlabelled = (point) => (point.excluded ? "Excluded" : "No label");

/** The names of a point's groups, or null if it has no label to go by. */
function namesOf(point, field) {
  if (field === "classes") return point.classes && (point.classes.length ? point.classes : ["No class"]);
  if (field === "tier") return point.tier && [TIERS[point.tier]];
  return [point[field]];
}

export const facts = (point) =>
  [namesOf(point, "classes")?.join(", ") ?? unlabelled(point), TIERS[point.tier], point.split]
    .filter(Boolean)
    .join(" · ");

/** The largest first, and the pale ones last. A point takes the look of its rarest group. */
export function groupsOf(points, field) {
  const found = new Map();
  for (const point of points) {
    const names = namesOf(point, field);
    for (const name of names ?? [unlabelled(point)]) {
      const key = `${!names}${name}`;
      if (!found.has(key)) found.set(key, { name, pale: !names, points: [] });
      found.get(key).points.push(point);
    }
  }
  const groups = [...found.values()].sort((a, b) => a.pale - b.pale || b.points.length - a.points.length);
  groups.forEach((group, place) => {
    group.hue = HUES[place % HUES.length];
    group.shape = SHAPES[group.pale ? 6 * (group.name === "Excluded") : place % SHAPES.length];
    group.hollow = !group.pale && Math.floor(place / (HUES.length * SHAPES.length)) % 2 === 1;
    group.heart = heart(group.points);
    for (const point of group.points) point.group = group;
  });
  return groups;
}

/** A point in the thick of a group. The mean could fall between two of its clusters. */
function heart(points) {
  const step = Math.ceil(points.length / NAME_SAMPLE);
  const some = points.filter((_, place) => place % step === 0);
  const crowd = (a) => some.reduce((sum, b) => sum + 1 / (0.03 + Math.hypot(a.x - b.x, a.y - b.y)), 0);
  return some.map((point) => [crowd(point), point]).reduce((a, b) => (b[0] > a[0] ? b : a))[1];
}

export function drawMark(pen, { hue, pale, shape, hollow }, x, y, radius) {
  const [corners, turn, waist] = shape;
  const reach = radius * (corners === 12 ? 1 : 1.35);
  pen.beginPath();
  for (let corner = 0; corner < corners; corner++) {
    const angle = 2 * Math.PI * (turn + corner / corners);
    const length = corner % 2 ? reach * waist : reach;
    pen.lineTo(x + length * Math.sin(angle), y - length * Math.cos(angle));
  }
  pen.closePath();
  const [grey, bright] = DARK.matches ? [0.48, 0.75] : [0.78, 0.58];
  pen.fillStyle = pen.strokeStyle = pale ? `oklch(${grey} 0 0)` : `oklch(${bright} 0.16 ${hue})`;
  pen.lineWidth = 1.2;
  if (hollow) pen.stroke();
  else pen.fill();
}

export const onThemeChange = (listener) => DARK.addEventListener("change", listener);
