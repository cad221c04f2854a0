// The canvas: draws the points, and turns the pointer and the keys into looks and selections.
import { drawMark, onThemeChange } from "./groups.js";

const MARGIN = 16;
const REACH = 14;
const DRAG = 5;
const MAX_ZOOM = 60;
const NAME_LETTERS = 24;
// Names may cover this share of the canvas. Zooming in shows the others.
const NAME_SHARE = 0.1;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

function inside([x, y], outline) {
  let within = false;
  outline.forEach(([x1, y1], place) => {
    const [x2, y2] = outline.at(place - 1);
    if (y1 > y !== y2 > y && x < x1 + ((x2 - x1) * (y - y1)) / (y2 - y1)) within = !within;
  });
  return within;
}

export class Plot {
  points = [];
  groups = [];
  selected = new Set();
  moving = false;
  #zoom = 1;
  #centre = [0.5, 0.5];
  #current = null;
  #outline = null;
  #backdrop = document.createElement("canvas");
  #frame = null;
  #stale = true;

  /** `on` has look(point, place), open(point) and select(points). */
  constructor(canvas, on) {
    this.canvas = canvas;
    this.on = on;
    new ResizeObserver(() => this.draw()).observe(canvas);
    onThemeChange(() => this.draw());
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.#outline = [[event.offsetX, event.offsetY]];
    };
    canvas.onpointermove = (event) => this.#move([event.offsetX, event.offsetY]);
    canvas.onpointerup = (event) => this.#release(event);
    canvas.onpointerleave = canvas.onblur = () => this.#look(null);
    canvas.onpointercancel = () => (this.#outline = null);
    canvas.onkeydown = (event) => this.#press(event);
    canvas.onwheel = (event) => {
      // The page keeps the wheel until the map is in use.
      if (!event.ctrlKey && document.activeElement !== canvas) return;
      event.preventDefault();
      this.zoom(event.deltaY < 0 ? 1.2 : 1 / 1.2, [event.offsetX, event.offsetY]);
    };
  }

  #measure() {
    this.size = [this.canvas.clientWidth, this.canvas.clientHeight];
    this.scale = this.size.map((side) => (side - 2 * MARGIN) * this.#zoom);
  }

  placeOf({ x, y }) {
    return [x, y].map((at, n) => this.size[n] / 2 + (at - this.#centre[n]) * this.scale[n]);
  }

  #pan(pixels) {
    const most = 0.5 - 0.5 / this.#zoom;
    const moved = this.#centre.map((at, n) => at - pixels[n] / this.scale[n]);
    this.#centre = moved.map((at) => Math.min(Math.max(at, 0.5 - most), 0.5 + most));
    this.draw();
  }

  /** By a factor, where 0 shows everything, about a place on the canvas. */
  zoom(factor, about = this.size.map((side) => side / 2)) {
    const before = this.#zoom;
    this.#zoom = Math.min(Math.max(before * factor, 1), MAX_ZOOM);
    this.#measure();
    this.#pan(about.map((at, n) => (at - this.size[n] / 2) * (1 - this.#zoom / before)));
    this.#look(null);
  }

  #best(cost) {
    let [best, least] = [null, Infinity];
    for (const point of this.points) {
      const its = cost(this.placeOf(point), point);
      if (its < least) [best, least] = [point, its];
    }
    return best;
  }

  #at([x, y]) {
    return this.#best(([px, py]) => {
      const distance = Math.hypot(px - x, py - y);
      return distance < REACH ? distance : Infinity;
    });
  }

  #look(point) {
    if (point === this.#current) return;
    this.#current = point;
    this.on.look(point, point && this.placeOf(point));
    this.draw(false);
  }

  #move(place) {
    if (!this.#outline) return this.#look(this.#at(place));
    const last = this.#outline.at(-1);
    if (Math.hypot(place[0] - last[0], place[1] - last[1]) < DRAG) return;
    this.#outline.push(place);
    this.#look(null);
    if (this.moving) this.#pan(place.map((at, n) => at - last[n]));
    else this.draw(false);
  }

  #release({ shiftKey }) {
    let outline = this.#outline;
    this.#outline = null;
    if (outline?.length === 1) {
      const point = this.#at(outline[0]);
      if (point) this.on.open(point);
      else this.on.select([]);
    } else if (outline && !this.moving) {
      const [[x1, y1], [x2, y2]] = [outline[0], outline.at(-1)];
      const steps = outline.slice(1).map(([x, y], n) => Math.hypot(x - outline[n][0], y - outline[n][1]));
      // A straight drag encloses nothing, so it stands for its box.
      const straight = steps.reduce((a, b) => a + b) < 1.15 * Math.hypot(x2 - x1, y2 - y1);
      if (straight) outline = [[x1, y1], [x2, y1], [x2, y2], [x1, y2]];
      const caught = this.points.filter((point) => inside(this.placeOf(point), outline));
      this.on.select([...(shiftKey ? this.selected : []), ...caught]);
    }
    this.draw();
  }

  #press(event) {
    const [point, { key }] = [this.#current, event];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (key in ARROWS) this.#step(...ARROWS[key]);
    else if ("+=-".includes(key)) {
      this.zoom(key === "-" ? 0.625 : 1.6, point ? this.placeOf(point) : undefined);
      this.#look(point);
    } else if (key === "Escape") this.on.select([]);
    else if (key === "Enter" && point) this.on.open(point);
    else if (key === " " && point) {
      const others = [...this.selected].filter((each) => each !== point);
      this.on.select(this.selected.has(point) ? others : [...others, point]);
    } else return;
    event.preventDefault();
  }

  #step(dx, dy) {
    const [x, y] = this.#current ? this.placeOf(this.#current) : this.size.map((side) => side / 2);
    const next = this.#best(([px, py]) => {
      const [ahead, aside] = [(px - x) * dx + (py - y) * dy, (px - x) * dy + (py - y) * dx];
      if (!this.#current) return Math.hypot(ahead, aside);
      return ahead > 0 ? ahead + 2 * Math.abs(aside) : Infinity;
    });
    if (!next) return;
    const place = this.placeOf(next);
    if (!this.#visible(place)) this.#pan(place.map((at, n) => this.size[n] / 2 - at));
    this.#look(next);
  }

  #visible([x, y]) {
    return x >= 0 && y >= 0 && x <= this.size[0] && y <= this.size[1];
  }

  /** Unless `all`, the points are as they were, and only what lies over them has changed. */
  draw(all = true) {
    this.#stale ||= all;
    if (all) this.#measure();
    this.#frame ??= requestAnimationFrame(() => {
      this.#frame = null;
      if (this.size[0]) this.#paint();
    });
  }

  #pen(canvas) {
    [canvas.width, canvas.height] = this.size.map((side) => side * devicePixelRatio);
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    return pen;
  }

  #paint() {
    const style = getComputedStyle(this.canvas);
    const [ink, surface] = ["--ink", "--surface"].map((name) => style.getPropertyValue(name));
    if (this.#stale) {
      const pen = this.#pen(this.#backdrop);
      this.#paintPoints(pen, ink);
      pen.font = `500 11px ${style.fontFamily}`;
      this.#paintNames(pen, ink, surface);
      this.#stale = false;
    }
    const pen = this.#pen(this.canvas);
    pen.drawImage(this.#backdrop, 0, 0, ...this.size);
    Object.assign(pen, { strokeStyle: ink, lineWidth: 1.5 });
    if (this.#current) pen.arc(...this.placeOf(this.#current), 9, 0, 2 * Math.PI);
    else if (this.#outline && !this.moving) {
      pen.setLineDash([4, 3]);
      for (const place of this.#outline) pen.lineTo(...place);
      pen.closePath();
    }
    pen.stroke();
  }

  #paintPoints(pen, ink) {
    const room = Math.sqrt((this.scale[0] * this.scale[1]) / this.points.length);
    const radius = Math.min(1.4 + room / 10, 5);
    const layer = (point) => (this.selected.has(point) ? 2 : +!point.group.pale);
    for (const point of this.points.toSorted((a, b) => layer(a) - layer(b))) {
      const place = this.placeOf(point);
      if (!this.#visible(place)) continue;
      const chosen = this.selected.has(point);
      pen.globalAlpha = this.selected.size && !chosen ? 0.25 : 0.9;
      drawMark(pen, point.group, ...place, radius * (chosen ? 1.3 : point.group.pale ? 0.75 : 1));
      Object.assign(pen, { strokeStyle: ink, lineWidth: 0.7 });
      if (chosen) pen.stroke();
    }
  }

  #paintNames(pen, ink, surface) {
    Object.assign(pen, { fillStyle: ink, strokeStyle: surface, lineWidth: 3, lineJoin: "round" });
    pen.globalAlpha = this.selected.size ? 0.45 : 1;
    const taken = [];
    let room = NAME_SHARE * this.size[0] * this.size[1];
    for (const { name, heart, pale } of this.groups) {
      const [x, y] = this.placeOf(heart);
      if (pale || room < 0 || !this.#visible([x, y])) continue;
      const letters = [...name];
      const text = letters.length > NAME_LETTERS ? `${letters.slice(0, NAME_LETTERS).join("")}…` : name;
      const { width } = pen.measureText(text);
      const left = Math.min(Math.max(x - width / 2, 2), this.size[0] - width - 2);
      const base = Math.max(y - 9, 12);
      const hits = ([l, b, w]) => Math.abs(b - base) < 16 && left < l + w + 8 && l < left + width + 8;
      if (taken.some(hits)) continue;
      taken.push([left, base, width]);
      room -= width * 14;
      pen.strokeText(text, left, base);
      pen.fillText(text, left, base);
    }
  }
}
