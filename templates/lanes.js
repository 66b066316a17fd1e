// Signals drawn through time, with the pauses and the spans that the fit left out.

const CAUSES = { missing: "missing values", stuck: "a stuck channel", marked: "marked as bad", absent: "a recorder not running" };
/** What the fit left out, with times. Silence is no fault, and shows for itself. */
const leftOut = data.time.excluded
  .filter(({ cause }) => !["silence", "rest"].includes(cause))
  .map(({ cause, spans }) => ({ cause, times: spans.map(([start, end]) => [timeOf(start), endOf(end)]) }));
const pauses = takes.slice(1).map((take) => [endOf(take.start), take.seconds]).filter(([from, to]) => to > from);
const joins = data.time.joins.map((frame) => [timeOf(frame), timeOf(frame)]);
const events = data.time.events.sort((a, b) => a[0] - b[0]);

/** Those of some ordered spans of time that reach into `from..to`. */
const within = (times, from = view.from, to = view.to) =>
  times.slice(partition(times, (one) => one[1] < from), partition(times, (one) => one[0] <= to));

/** Each take in view, with its frames there and one more each way. */
function takesInView() {
  const [from, to] = [frameAt(view.from).frame - 1, frameAt(view.to).frame + 2];
  const shown = takes.slice(partition(takes, (take) => take.end <= from), partition(takes, (take) => take.start < to));
  return shown.map((take) => [take, Math.max(from, take.start), Math.min(to, take.end)]);
}

/** The unbroken runs of `signal` in view, as points `{ x, low, high }`: at most one a pixel. */
function runsOf(signal, width) {
  const [runs, perFrame] = [[], width / (span() * rate)];
  for (const [take, from, to] of takesInView()) {
    const origin = width * place(take.seconds) - take.start * perFrame;
    let [run, last] = [null, null];
    const add = (x, low, high) => {
      if (!run) runs.push((run = []));
      if (run.length && Math.floor(x) === Math.floor(last.x)) {
        if (low < last.low) last.low = low;
        if (high > last.high) last.high = high;
      } else run.push((last = { x, low, high }));
    };
    signal.scan(take, from, to, (frame, count, low, high) => {
      if (low !== low) return void (run = null);
      add(origin + frame * perFrame, low, high);
      if (count * perFrame > 2) add(origin + (frame + count) * perFrame - 1, low, high);
    });
  }
  return data.hearing && perFrame < 1 / 16 ? runs.map(widened) : runs;
}

/** Each point with its neighbours' extremes too. A pixel holds part of a voice's period, which would show as stripes. */
function widened(run) {
  return run.map(({ x }, n) => {
    const [low, high] = extremes(run.slice(Math.max(n - 1, 0), n + 2).flatMap((near) => [near.low, near.high]));
    return { x, low, high };
  });
}

/** The range of some `runs`. From afar a glitch is left to run off the lane, or it would flatten the rest. */
function rangeOf(runs, width) {
  const glitches = span() * rate > 2000 ? within(leftOut.find(({ cause }) => cause === "glitch")?.times ?? []) : [];
  const reach = span() / width + data.time.step / rate;
  const isSound = ({ x }) => {
    const time = view.from + (span() * x) / width;
    return !within(glitches, time - reach, time + reach).length;
  };
  const points = runs.flat();
  const sound = glitches.length ? points.filter(isSound) : points;
  return extremes((sound.length ? sound : points).flatMap(({ low, high }) => [low, high]));
}

/** Draws what lies behind every trace: the grid, and what is known of each moment. */
function backdrop(pen, width, height) {
  const fill = (name, times, least) => {
    pen.fillStyle = colour(name);
    for (const [from, to] of within(times)) {
      const [left, right] = [width * Math.max(place(from), 0), width * Math.min(place(to), 1)];
      pen.fillRect(left, 0, Math.max(right - left, least), height);
    }
  };
  fill("line", ticks(view.from, view.to, width / 90).map(([time]) => [time, time]), 1);
  for (const { times } of leftOut) fill("excluded", times, 2);
  fill("pause", pauses, 1);
  fill("soft", joins, 1);
}

/** A lane's heading, which gives `read(time)` at the cursor, over its `surface`. */
function framed(title, drawn, read, ...controls) {
  const value = element("output", { "aria-live": "off" });
  const follow = () => (value.textContent = isCursorShown() ? read(view.cursor) : "");
  followers.push(() => (onScreen.has(drawn.firstChild) ? follow() : (value.textContent = "")));
  return element("div.lane", {}, element("div.heading", {}, element("span", {}, title), value, ...controls), drawn);
}

/** The `[colour, signal]` pairs on one scale, which suits what is in view. */
function lane(title, name, unit, signals, size = "") {
  let digits;
  const painter = (pen, width, height) => {
    backdrop(pen, width, height);
    const all = signals.map(([, signal]) => runsOf(signal, width));
    const [low, high] = padded(rangeOf(all.flat(), width));
    const up = (value) => clamp((height * (high - value)) / (high - low), -height, 2 * height);
    digits = (high - low) / 100;
    const marksOf = (count) => ticks(low, high, count).filter(([value]) => up(value) > 6 && up(value) < height - 6);
    const enough = [height / 35, height / 22, height / 14].map(marksOf).find((some) => some.length > 1) ?? marksOf(2);
    const isCrowded = enough.length > 2 && up(enough[0][0]) - up(enough[1][0]) < 18;
    const marks = enough.filter((_, n) => !isCrowded || n % 2 === 0);
    for (const [value] of marks) line(pen, "line", [[0, up(value)], [width, up(value)]]);
    for (const [n, runs] of all.entries()) {
      const ink = colour(signals[n][0]);
      Object.assign(pen, { fillStyle: ink, strokeStyle: ink, lineWidth: 1 });
      // A band through the extremes, where a zigzag between them would leave stripes.
      pen.beginPath();
      for (const run of runs) {
        pen.moveTo(run[0].x - 0.5, up(run[0].high));
        for (const { x, high } of run) pen.lineTo(x, up(high));
        for (const { x, low } of run.reverse()) pen.lineTo(x, up(low));
      }
      pen.fill();
      pen.stroke();
    }
    for (const [n, [value, label]] of marks.entries()) {
      const text = n === marks.length - 1 ? `${label} ${unit}` : label;
      pen.fillStyle = colour("veil");
      pen.fillRect(0, up(value) - 7, pen.measureText(text).width + 6, 14);
      write(pen, text, 3, up(value));
    }
  };
  const reading = (signal, time) => {
    const [low, high] = signal.at(time);
    if (Number.isNaN(low)) return "no value";
    return `${low === high ? "" : `${number(low, digits)} to `}${number(high, digits)} ${unit}`.trim();
  };
  const read = (time) => signals.map(([, signal]) => reading(signal, time)).join(" → ");
  const peaks = once(() => signals[0][1].peaks());
  let turn = 0;
  const next = () => peaks().length && visit(peaks()[turn++ % peaks().length]);
  const drawn = surface(size, `Trace of ${name}`, painter, { n: next });
  return framed(title, drawn, read, button("Next peak", next, `Go to the next largest moment of ${name}`));
}

/** What is known of the moment `time`, in words. */
function remarks(time) {
  const near = span() / 300;
  const causes = leftOut.filter(({ times }) => within(times, time - near, time + near).length);
  const marked = events.filter(([onset, length]) => onset - near <= time && time <= onset + length + near);
  return [
    frameAt(time).paused && "nothing was recorded",
    ...causes.map(({ cause }) => `left out of the fit: ${CAUSES[cause] ?? cause}`),
    ...marked.slice(0, 3).map((event) => event[2]),
  ].filter(Boolean);
}

/** The axis under some lanes, with the file's annotations, and what the page holds of `signal` in view. */
function timeAxis(signal) {
  const held = element("span.held");
  const drawn = canvas("canvas", "Time axis", (pen, width) => {
    for (const [time, text] of ticks(view.from, view.to, width / 90)) {
      const label = data.time.rate ? `${text} s` : text;
      const half = pen.measureText(label).width / 2;
      write(pen, label, clamp(width * place(time), half, width - half), 13, "center");
    }
    pen.fillStyle = colour("lost");
    for (const [onset] of events) pen.fillRect(width * place(onset) - 0.5, 0, 1.5, 5);
    held.textContent = holding(signal);
  });
  timed.push(drawn);
  const said = element("span.remarks");
  followers.push(() => {
    const isRead = isCursorShown() && onScreen.has(drawn);
    said.textContent = isRead ? [moment(view.cursor), ...remarks(view.cursor)].join(" · ") : "";
  });
  return element("div.axis", {}, drawn, element("p", {}, held, said));
}

function holding(signal) {
  if (data.time.step === 1) return "Every sample is held.";
  const columns = `extremes of each ${lasting(data.time.step)}`;
  const [from, to] = [frameAt(view.from).frame, frameAt(view.to).frame + 1];
  const overlap = (span) => Math.max(Math.min(span.end, to) - Math.max(span.start, from), 0);
  const frames = signal?.whole().reduce((sum, span) => sum + overlap(span), 0);
  if (frames === to - from) return "Every sample in view is held.";
  return frames === 0 ? `Only the ${columns} are held here.` : `Held: the ${columns}, and every sample of the largest moments.`;
}

const keyed = (name, text) => element(`b.key.${name}`, {}, text);

/** The key to the backdrop, for what this recording has. */
function backdropKey() {
  const causes = [...new Set(leftOut.map(({ cause }) => CAUSES[cause] ?? cause))];
  return [
    pauses.length && keyed("pause", "nothing recorded"),
    causes.length && keyed("excluded", `left out of the fit (${causes.join(", ")})`),
    joins.length && keyed("join", "a new segment"),
    events.length && keyed("event", "annotation, on the axis"),
  ];
}
