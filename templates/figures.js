// Canvases, and the figures that do not run through time.

/** What draws each canvas. Only those near the screen are drawn, which keeps a wide recording quick. */
const painters = new Map();
const [onScreen, stale] = [new Set(), new Set()];
let isFrameAsked = false;

function paint(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  if (!width) return;
  const scale = Math.min(devicePixelRatio, 2);
  [canvas.width, canvas.height] = [Math.round(width * scale), Math.round(height * scale)];
  const pen = canvas.getContext("2d");
  pen.scale(scale, scale);
  Object.assign(pen, { font: "12px system-ui, sans-serif", lineJoin: "bevel", textBaseline: "middle" });
  stale.delete(canvas);
  painters.get(canvas)(pen, width, height);
}

function repaint(canvases = painters.keys()) {
  for (const canvas of canvases) stale.add(canvas);
  if (isFrameAsked) return;
  isFrameAsked = true;
  requestAnimationFrame(() => {
    isFrameAsked = false;
    for (const canvas of onScreen) if (stale.has(canvas)) paint(canvas);
  });
}

const sighting = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) onScreen[isIntersecting ? "add" : "delete"](target);
    repaint([]);
  },
  { rootMargin: "200px" },
);
const sizing = new ResizeObserver((entries) => repaint(entries.map((entry) => entry.target)));

/** A canvas that `painter(pen, width, height)` draws. */
function canvas(selector, label, painter) {
  const made = element(selector, { role: "img", "aria-label": label, width: 1, height: 1 });
  painters.set(made, painter);
  stale.add(made);
  sighting.observe(made);
  sizing.observe(made);
  return made;
}

const theme = getComputedStyle(document.documentElement);
const colour = (name) => theme.getPropertyValue(`--${name}`);

function line(pen, name, points, width = 1) {
  Object.assign(pen, { strokeStyle: colour(name), lineWidth: width });
  pen.beginPath();
  for (const [x, y] of points) pen.lineTo(x, y);
  pen.stroke();
}

function write(pen, text, x, y, textAlign = "left", name = "soft") {
  Object.assign(pen, { fillStyle: colour(name), textAlign }).fillText(text, x, y);
}

/** About `count` round values from `low` to `high`, each with its label. */
function ticks(low, high, count) {
  const rough = (high - low) / Math.max(count, 1);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= 0.8 * rough);
  const [first, last] = [Math.ceil(low / step - 1e-9), Math.floor(high / step + 1e-9)];
  return Array.from({ length: last - first + 1 || 0 }, (_, n) => [(first + n) * step, number((first + n) * step, step)]);
}

/** A range with a margin, and some room even if the values are all alike. */
function padded([low, high], share = 0.06) {
  if (!(low <= high)) return [-1, 1];
  const margin = share * (high - low) || Math.abs(low) / 100 || 1;
  return [low - margin, high + margin];
}

/**
 * A figure of lines. `describe()` gives `{ lines: [[colour, xs, ys, width]], x, y, log, marks }`,
 * where the ranges `x` and `y` and the ticks `marks` are optional.
 */
function chart(caption, [xUnit, yUnit], describe, ...controls) {
  const painter = (pen, width, height) => {
    const { lines, log, ...given } = describe();
    const x = given.x ?? extremes(...lines.map((one) => one[1]));
    const y = given.y ?? padded(extremes(...lines.map((one) => one[2])));
    const [top, bottom, right] = [20, height - 34, width - 12];
    const rows = ticks(...y, (bottom - top) / 28);
    const left = 8 + Math.max(20, ...rows.map(([, text]) => pen.measureText(text).width));
    const warp = log ? Math.log : (value) => value;
    const across = (value) => left + ((right - left) * (warp(value) - warp(x[0]))) / (warp(x[1]) - warp(x[0]));
    const up = (value) => bottom - ((bottom - top) * (value - y[0])) / (y[1] - y[0]);
    const decades = () => ticks(...x.map(Math.log10), 9).filter(([power]) => Math.abs(power - Math.round(power)) < 1e-6);
    const columns = given.marks ?? (log ? decades().map(([power]) => [10 ** power, number(10 ** power, 10 ** power)]) : ticks(...x, Math.min((right - left) / 34, 10)));
    for (const [value, text] of rows) {
      line(pen, "line", [[left, up(value)], [right, up(value)]]);
      write(pen, text, left - 5, up(value), "right");
    }
    let free = 0;
    for (const [value, text] of columns) {
      line(pen, "line", [[across(value), top], [across(value), bottom]]);
      const half = pen.measureText(text).width / 2;
      const at = Math.min(across(value), width - half);
      if (at - half < free) continue;
      write(pen, text, at, bottom + 11, "center");
      free = at + half + 4;
    }
    write(pen, xUnit, (left + right) / 2, height - 7, "center");
    write(pen, yUnit, 0, 8);
    pen.beginPath();
    pen.rect(left, top, right - left, bottom - top);
    pen.clip();
    for (const [name, xs, ys, thickness = 1.5] of lines) {
      line(pen, name, Array.from(ys, (value, n) => [across(xs[n]), up(value)]), thickness);
    }
  };
  const text = [caption].flat().map((part) => part.textContent ?? part).join("");
  return element("figure.chart", {}, element("figcaption", {}, element("span", {}, caption), ...controls), canvas("canvas", text, painter));
}

/** The spectra of `[colour, signal]` pairs: evenly up to 80 Hz, or all of them on a log axis. */
function spectrum(signals, unit) {
  const hertz = data.frequencies;
  const hasRhythms = data.time.rate >= 50 && !data.hearing;
  let log = !hasRhythms;
  const describe = () => {
    const x = log ? [hertz[0], hertz.at(-1)] : [0, Math.min(rate / 2, 80)];
    const shown = partition(hertz, (value) => value <= x[1]);
    const lines = signals.map(([name, signal]) => [name, hertz, signal.spectrum().subarray(0, shown)]);
    const [low, high] = extremes(...lines.map((one) => one[2]));
    return { lines, log, x, y: padded([clamp(low, high - 80, high - 10), high]) };
  };
  const onchoice = (choice) => {
    log = choice;
    repaint([figure.lastChild]);
  };
  const axes = hasRhythms && menu("Axis", { Linear: false, Log: true }, onchoice);
  const power = unit && data.time.rate ? `dB re 1 ${unit.includes("/") ? `(${unit})` : unit}²/Hz` : "dB";
  const figure = chart("Spectrum", [frequencyUnit, power], describe, axes);
  return figure;
}

function density(source) {
  return chart("Density, over a Gaussian in grey", ["standard deviations", ""], () => {
    const heights = unpack(source.density);
    const xs = Array.from(heights, (_, n) => (10 * (n + 0.5)) / heights.length - 5);
    const gaussian = xs.map((x) => Math.exp((-x * x) / 2) / Math.sqrt(2 * Math.PI));
    return { x: [-5, 5], lines: [["faint", xs, gaussian], ["after", xs, heights]] };
  });
}

function bars(source) {
  const bar = ([channel, weight]) => {
    const length = element(weight < 0 ? "i.negative" : "i");
    length.style.width = `${100 * Math.min(Math.abs(weight), 1)}%`;
    return [element("span", {}, channels[channel].name), length, element("b", {}, number(weight, 0.01))];
  };
  return element("figure", {}, element("figcaption", {}, "Weights on the channels"), element("div.bars", {}, source.weights.flatMap(bar)));
}

/** The colour at `share` of the way through `stops`, which are RGB. */
function shade(stops, share) {
  const at = clamp(share || 0, 0, 1) * (stops.length - 1);
  const n = Math.min(Math.floor(at), stops.length - 2);
  return stops[n].map((part, k) => part + (at - n) * (stops[n + 1][k] - part));
}

/** An image whose pixels have the colours of `palette` at `level(x, y)`, from 0 to 1, or none at NaN. */
function picture(width, height, palette, level) {
  const image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  for (let y = 0, n = 0; y < height; y++) {
    for (let x = 0; x < width; x++, n++) {
      const share = level(x, y);
      if (share === share) pixels[n] = palette[Math.round(clamp(share, 0, 1) * (palette.length - 1))];
    }
  }
  const made = element("canvas", { width, height });
  made.getContext("2d").putImageData(image, 0, 0);
  return made;
}

function palette(stops, count) {
  const colours = Array.from({ length: count }, (_, n) => [...shade(stops, n / (count - 1)), 255]);
  return new Uint32Array(Uint8ClampedArray.from(colours.flat()).buffer);
}

const BLUE_TO_RED = palette([[25, 90, 160], [120, 180, 215], [247, 247, 247], [240, 150, 115], [170, 25, 40]], 17);
const SENSORS = { eeg: "Scalp map", mag: "Magnetometers", grad: "Gradiometers" };

/** A source's map, seen from above with the nose up. */
function map(source, montage = data.montages[0]) {
  return canvas("canvas.map", `${SENSORS[montage.kind]} of ${source.name}`, (pen, size) => {
    const grid = unpack(montage.maps[source.index]);
    const [side, radius] = [Math.sqrt(grid.length), 0.44 * size];
    const pixels = Math.round(2 * radius * Math.min(devicePixelRatio, 2));
    const field = (x, y) => {
      const [u, v] = [((x + 0.5) / pixels) * (side - 1), ((y + 0.5) / pixels) * (side - 1)];
      const [n, a, b] = [Math.floor(v) * side + Math.floor(u), u % 1, v % 1];
      const [near, far] = [grid[n] + a * (grid[n + 1] - grid[n]), grid[n + side] + a * (grid[n + side + 1] - grid[n + side])];
      // A gradient's length has no sign, though the spline may overshoot.
      return 0.5 + 0.5 * Math.max(near + b * (far - near), montage.kind === "grad" ? 0 : -1);
    };
    pen.translate(size / 2, size / 2 + 0.02 * size);
    pen.scale(radius, radius);
    pen.save();
    pen.clip(new Path2D("M1 0A1 1 0 0 0 -1 0A1 1 0 0 0 1 0"));
    pen.drawImage(picture(pixels, pixels, BLUE_TO_RED, field), -1, -1, 2, 2);
    pen.restore();
    pen.scale(1 / montage.reach, 1 / montage.reach);
    Object.assign(pen, { strokeStyle: colour("outline"), fillStyle: "#222a35", lineWidth: 1.2 / radius });
    pen.stroke(new Path2D("M1 0A1 1 0 0 0 -1 0A1 1 0 0 0 1 0M-.14 -.99L0 -1.14L.14 -.99M-.99 -.16c-.14 -.08 -.14 .4 0 .32M.99 -.16c.14 -.08 .14 .4 0 .32"));
    const dot = (montage.places.length > 70 ? 0.5 : 1) * clamp(radius / 40, 1, 2.2) / radius;
    for (const [x, y] of montage.places) pen.fillRect(x - dot / 2, -y - dot / 2, dot, dot);
  });
}
