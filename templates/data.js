// The page's data, and the small tools that every other script uses.

const data = JSON.parse(document.getElementById("data").textContent);
const rate = data.time.rate ?? 1;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** The number of leading `items` for which `isBefore` holds. */
function partition(items, isBefore) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isBefore(items[middle])) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The least and the greatest of some lists of values, passing over missing ones. */
function extremes(...lists) {
  let [low, high] = [Infinity, -Infinity];
  for (const list of lists) {
    for (const value of list) {
      if (value < low) low = value;
      if (value > high) high = value;
    }
  }
  return [low, high];
}

function once(make) {
  let made;
  return () => (made ??= make());
}

/** The numbers that `packed.rs` wrote. */
function unpack(text) {
  const [TILE, HEADER, MISSING] = [128, 8, 255];
  const bytes = atob(text);
  const values = new Float32Array(bytes.length - HEADER * Math.ceil(bytes.length / (TILE + HEADER)));
  const header = new DataView(new ArrayBuffer(HEADER));
  for (let from = 0, to = 0; to < values.length; ) {
    for (let n = 0; n < HEADER; n++) header.setUint8(n, bytes.charCodeAt(from++));
    const [low, step] = [header.getFloat32(0, true), header.getFloat32(4, true)];
    for (const end = Math.min(to + TILE, values.length); to < end; to++) {
      const code = bytes.charCodeAt(from++);
      values[to] = code === MISSING ? NaN : low + code * step;
    }
  }
  return values;
}

/** The stretches without a pause: their frames, their time, and their first column. */
const takes = [];
for (const [n, [start, seconds]] of data.time.takes.entries()) {
  const last = takes.at(-1);
  const column = last ? last.column + Math.ceil((last.end - last.start) / data.time.step) : 0;
  takes.push({ start, end: data.time.takes[n + 1]?.[0] ?? data.time.frames, seconds, column });
}

const takeOf = (frame) => takes[Math.max(partition(takes, (take) => take.start <= frame) - 1, 0)];
const timeIn = (take, frame) => take.seconds + (frame - take.start) / rate;
const timeOf = (frame) => timeIn(takeOf(frame), frame);
/** When the frame before `end` is over, which is before any pause. */
const endOf = (end) => timeIn(takeOf(end - 1), end);
const duration = endOf(data.time.frames);

/** The frame nearest to `time`, and whether that is in a pause. */
function frameAt(time) {
  const take = takes[Math.max(partition(takes, (take) => take.seconds <= time) - 1, 0)];
  const frame = take.start + Math.round((time - take.seconds) * rate);
  return { frame: clamp(frame, 0, take.end - 1), paused: frame > take.end };
}

/** One version of a source or a channel, as `trace.rs` kept it. */
class Signal {
  constructor(trace, layer) {
    const kept = trace.layers[layer];
    this.origin = kept.origin;
    this.variance = kept.variance;
    this.values = once(() => unpack(kept.values));
    this.spectrum = once(() => unpack(kept.spectrum));
    const detail = (start, n) => {
      const samples = unpack(kept.details[n]);
      return { start, end: start + samples.length, samples };
    };
    /** The spans in which every sample is held. */
    this.whole = once(() =>
      data.time.step === 1 ? [{ start: 0, end: data.time.frames, samples: this.values() }] : trace.details.map(detail),
    );
  }

  /** Calls `visit(frame, count, low, high)` for the finest pieces of frames `from..to` of `take`. */
  scan(take, from, to, visit) {
    const [whole, values, { step }, { origin }] = [this.whole(), this.values(), data.time, this];
    let next = partition(whole, (span) => span.end <= from);
    for (let frame = from; frame < to; ) {
      const span = whole[next];
      if (span && span.start <= frame) {
        for (const end = Math.min(span.end, to); frame < end; frame++) {
          const value = origin + span.samples[frame - span.start];
          visit(frame, 1, value, value);
        }
        next++;
      } else {
        const within = Math.floor((frame - take.start) / step);
        const end = Math.min(take.start + (within + 1) * step, span?.start ?? to, to);
        const at = 2 * (take.column + within);
        visit(frame, end - frame, origin + values[at], origin + values[at + 1]);
        frame = end;
      }
    }
  }

  /** The least and the greatest that it may be at `time`. They are equal where the sample is held. */
  at(time) {
    const { frame, paused } = frameAt(time);
    let found = [NaN, NaN];
    if (!paused) this.scan(takeOf(frame), frame, frame + 1, (_, __, low, high) => (found = [low, high]));
    return found;
  }

  /** The times of its largest swings, the largest first. */
  peaks() {
    const length = Math.max(Math.ceil(2 * rate), Math.ceil(data.time.frames / 500), 16);
    const parts = [];
    for (const take of takes) {
      this.scan(take, take.start, take.end, (frame, count, low, high) => {
        if (Number.isNaN(low)) return;
        const part = (parts[Math.floor(frame / length)] ??= { low: Infinity, high: -Infinity, sum: 0, count: 0 });
        if (low < part.low) [part.low, part.lowAt] = [low, frame + (count >> 1)];
        if (high > part.high) [part.high, part.highAt] = [high, frame + (count >> 1)];
        part.sum += count * (low + high);
        part.count += count;
      });
    }
    const peak = (part) => timeOf(part.low + part.high > part.sum / part.count ? part.highAt : part.lowAt);
    const ranked = parts.filter(Boolean).sort((a, b) => b.high - b.low - (a.high - a.low));
    return ranked.slice(0, 20).map(peak);
  }
}

const spelledUnit = (unit) => unit.replace(/^u(?=[VT]$)/, "µ");
const channels = data.channels.map(({ about, figures }, index) => {
  const [before, after, lost] = figures.trace.layers.map((_, layer) => new Signal(figures.trace, layer));
  return { index, name: about.name, unit: spelledUnit(about.unit), sound: figures.sound, before, after, lost };
});
const sources = data.sources.map(({ about, figures: [portrait, course] }, index) => ({
  ...about,
  ...portrait,
  index,
  name: `Source ${index + 1}`,
  unit: spelledUnit(about.unit),
  sound: course.sound,
  signal: new Signal(course.trace, 0),
}));
const isCleaning = data.changes !== null;

/** `value` with the digits that tell apart values a `step` apart. */
function number(value, step = Math.abs(value) / 100) {
  if (!Number.isFinite(value)) return "–";
  const decimals = step > 0 ? -Math.floor(Math.log10(step) + 1e-9) : 0;
  const size = Math.max(Math.abs(value), step);
  const digits = clamp(Math.floor(Math.log10(size)) + decimals, 0, 12);
  const isLong = size >= 1e7 || (size < 1e-4 && size > 0);
  const text = isLong && value ? value.toExponential(digits) : value.toFixed(isLong ? 0 : clamp(decimals, 0, 12));
  return (Number(text) === 0 ? "0" : text).replace(/^-/, "−");
}

const percent = (share) => `${number(100 * share, 0.1)}%`;
const timeUnit = data.time.rate ? "s" : "samples";
const frequencyUnit = data.time.rate ? "Hz" : "cycles a sample";
const moment = (time) => (data.time.rate ? `${number(time, 1 / rate)} s` : `sample ${Math.round(time)}`);
const lasting = (frames) => (frames < rate ? `${number((1000 * frames) / rate, Math.min(1, 100 * frames / rate))} ms` : `${number(frames / rate, data.time.rate ? 0.1 : 1)} ${timeUnit}`);

/** An element such as `div.panel`. Strings among the `children` stay text. */
function element(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  for (const [name, value] of Object.entries(properties)) {
    if (name.includes("-") || name === "role") made.setAttribute(name, value);
    else made[name] = value;
  }
  made.append(...children.flat().filter(Boolean));
  return made;
}

const button = (text, onclick, label) =>
  element("button", { type: "button", onclick, ...(label && { title: label, "aria-label": label }) }, text);
const hint = (...text) => element("p.hint", {}, ...text);
const section = (id, title, ...children) => element("section", { id }, element("h2", {}, title), ...children);

/** A labelled list of `choices`, by name. `onchoice` gets the value of the one that is picked. */
function menu(label, choices, onchoice) {
  const options = Object.keys(choices).map((name) => element("option", {}, name));
  const select = element("select", { onchange: () => onchoice(Object.values(choices)[select.selectedIndex]) }, options);
  return element("label.menu", {}, label, select);
}
