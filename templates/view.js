// The one stretch of time that every trace shows, the one cursor, and what moves them.

const view = { from: 0, to: duration, cursor: null };
const SHORTEST = Math.min(16 / rate, duration);
/** The canvases that run through time, and what to do when the cursor moves. */
const [timed, followers] = [[], []];

const span = () => view.to - view.from;
const place = (time) => (time - view.from) / span();

function show(from, length) {
  length = clamp(length, SHORTEST, duration);
  view.from = clamp(from, 0, duration - length);
  view.to = view.from + length;
  repaint(timed);
  point(view.cursor);
}

function point(time) {
  view.cursor = time === null ? null : clamp(time, 0, duration);
  for (const follow of followers) follow();
}

const isCursorShown = () => view.cursor !== null && view.cursor >= view.from && view.cursor <= view.to;
const anchor = () => (isCursorShown() ? view.cursor : view.from + span() / 2);
const pan = (share) => show(view.from + share * span(), span());

/** Widens the view by `factor`, while `time` keeps its place. */
function zoom(factor, time = anchor()) {
  const length = clamp(span() * factor, SHORTEST, duration);
  show(time - place(time) * length, length);
}

/** Puts the cursor at `time`, in a view that is close enough to show a waveform. */
function visit(time) {
  const length = Math.min(span(), Math.max(data.time.rate ? 4 : 0, 400 / rate));
  show(time - length / 2, length);
  point(time);
}

function stepCursor(direction) {
  const time = anchor() + direction * Math.max(span() / 100, 1 / rate);
  if (time < view.from || time > view.to) pan(direction / 4);
  point(time);
}

const KEYS = {
  "+": () => zoom(0.5),
  "=": () => zoom(0.5),
  "-": () => zoom(2),
  0: () => show(0, duration),
  ArrowLeft: (event) => (event.shiftKey ? pan(-0.5) : stepCursor(-1)),
  ArrowRight: (event) => (event.shiftKey ? pan(0.5) : stepCursor(1)),
  Home: () => show(0, span()),
  End: () => show(duration, span()),
};

/** Calls `move` and then `end` for the events of the pointer that went `down`, wherever it goes. */
function track(down, move, end = () => {}) {
  const done = new AbortController();
  const listen = (type, act) =>
    addEventListener(type, (event) => event.pointerId === down.pointerId && act(event), { signal: done.signal });
  listen("pointermove", move);
  for (const type of ["pointerup", "pointercancel"]) {
    listen(type, (event) => {
      done.abort();
      end(event);
    });
  }
}

function shareAcross(surface, x) {
  const box = surface.getBoundingClientRect();
  return (x - box.left) / box.width;
}

/** Where each finger is, across the screen. */
const fingers = new Map();

/** One finger pans, two pinch, and a tap sets the cursor. */
function touch(surface, down) {
  const grip = () => {
    const [low, high] = extremes(fingers.values());
    return { middle: shareAcross(surface, (low + high) / 2), spread: Math.max(high - low, 20) };
  };
  fingers.set(down.pointerId, down.clientX);
  point(view.from + shareAcross(surface, down.clientX) * span());
  const move = (event) => {
    const before = grip();
    fingers.set(down.pointerId, event.clientX);
    const after = grip();
    const length = clamp((span() * before.spread) / after.spread, SHORTEST, duration);
    show(view.from + before.middle * span() - after.middle * length, length);
  };
  track(down, move, () => fingers.delete(down.pointerId));
}

/** A drag with a mouse marks the stretch to show. */
function select(surface, down) {
  const mark = surface.appendChild(element("div.selection"));
  const ends = (event) => extremes([down, event].map(({ clientX }) => clamp(shareAcross(surface, clientX), 0, 1)));
  const move = (event) => {
    const [left, right] = ends(event);
    Object.assign(mark.style, { left: `${100 * left}%`, width: `${100 * (right - left)}%` });
  };
  track(down, move, (event) => {
    mark.remove();
    const [left, right] = ends(event);
    if (Math.abs(event.clientX - down.clientX) > 5) show(view.from + left * span(), (right - left) * span());
  });
}

/** A canvas through time, with the cursor on it, which answers the pointer, touch and keys. */
function surface(selector, label, painter, keys = {}) {
  const drawn = canvas("canvas", label, painter);
  const cursor = element("div.cursor", { hidden: true });
  const made = element(`div.surface${selector}`, { tabIndex: 0, role: "group", "aria-label": label }, drawn, cursor);
  const timeUnder = (event) => view.from + shareAcross(made, event.clientX) * span();
  timed.push(drawn);
  followers.push(() => {
    cursor.hidden = !isCursorShown();
    cursor.style.left = `${100 * place(view.cursor)}%`;
  });
  made.onpointerdown = (event) => event.button || (event.pointerType === "touch" ? touch : select)(made, event);
  made.onpointermove = (event) => event.pointerType === "touch" || point(timeUnder(event));
  made.ondblclick = (event) => zoom(0.25, timeUnder(event));
  made.onkeydown = (event) => {
    const act = keys[event.key] ?? KEYS[event.key];
    if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act(event);
  };
  // A plain wheel is left to scroll the page. A pinch on a touchpad comes with `ctrlKey`.
  const wheel = (event) => {
    if (event.ctrlKey || event.metaKey) zoom(Math.exp(clamp(event.deltaY, -50, 50) / 100), timeUnder(event));
    else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan((event.deltaX || event.deltaY) / made.clientWidth);
    else return;
    event.preventDefault();
  };
  made.addEventListener("wheel", wheel, { passive: false });
  return made;
}

/** The bar that stays at the top: where the view is in the whole recording, and buttons to move it. */
function timeBar() {
  const whole = canvas("canvas", "The place of the view in the recording", (pen, width, height) => {
    const across = (time) => (width * time) / duration;
    pen.fillStyle = colour("line");
    for (const take of takes) pen.fillRect(across(take.seconds), 9, across((take.end - take.start) / rate), height - 18);
    pen.fillStyle = colour("after");
    pen.fillRect(Math.min(across(view.from), width - 3), 9, Math.max(across(span()), 3), height - 18);
  });
  timed.push(whole);
  const centre = (event) => show(shareAcross(whole, event.clientX) * duration - span() / 2, span());
  whole.onpointerdown = (event) => {
    centre(event);
    track(event, centre);
  };
  const go = element("input", { type: "number", step: "any", min: 0, id: "go", placeholder: "Go to", "aria-label": "Time of the cursor" });
  go.onchange = () => go.value && visit(go.valueAsNumber);
  const shown = element("span", { id: "shown" });
  followers.push(() => {
    const digits = Math.max(span() / 100, 1 / rate);
    shown.textContent = `${number(view.from, digits)} to ${number(view.to, digits)} ${timeUnit}`;
    if (document.activeElement !== go) go.value = view.cursor === null ? "" : number(view.cursor, 1 / rate);
  });
  const buttons = [
    button("+", KEYS["+"], "Zoom in"),
    button("−", KEYS["-"], "Zoom out"),
    button("‹", () => pan(-0.5), "Earlier"),
    button("›", () => pan(0.5), "Later"),
    button("All", KEYS[0], "Show all of the recording"),
  ];
  const cursor = element("label", {}, element("span", {}, "Cursor "), go, data.time.rate && " s");
  return element("nav", { id: "time", "aria-label": "Time" }, element("span.buttons", {}, buttons), cursor, whole, shown);
}
