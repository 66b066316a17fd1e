// Puts the page together.

/** Every source, or every channel, one under another. */
function tracesSection() {
  const stack = (items, make) => once(() => items.map(make));
  const stacks = {
    Sources: stack(sources, ({ name, unit, signal }) => lane(name, name, unit, [["after", signal]])),
    Channels: stack(channels, (channel) => {
      const { name, unit, before } = channel;
      return isCleaning ? lane([`${name} `, ...beforeAndAfter()], name, unit, versionsOf(channel)) : lane(name, name, unit, [["after", before]]);
    }),
  };
  const lanes = element("div", {}, stacks.Sources());
  const tools = element("div.tools", {}, menu("Show", stacks, (make) => lanes.replaceChildren(...make())));
  return section("traces", "All traces", element("div.panel", {}, tools, lanes, timeAxis()));
}

function landscapeSection([{ pair, information, entropy }, reading]) {
  const [first, second] = pair.map((index) => index + 1);
  const angles = [...entropy, 0].map((_, n) => n / entropy.length);
  // The axis is never finer than this, so that a level curve looks level.
  const [low, high] = extremes(entropy);
  const half = Math.max(0.55 * (high - low), 0.15);
  const figure = chart(`The entropy of sin θ · source ${first} + cos θ · source ${second}. The fit is at 0 and π/2.`, ["θ", "nats"], () => ({
    lines: [["after", angles, [...entropy, entropy[0]]]],
    y: [(low + high) / 2 - half, (low + high) / 2 + half],
    marks: ["0", "π/4", "π/2", "3π/4", "π"].map((text, n) => [n / 4, text]),
  }));
  const text = `Sources ${first} and ${second} share about ${number(information, 0.001)} nats, the most of any pair. Here ${reading}.`;
  return section("landscape", "The most dependent pair", hint(text), element("div.panel", {}, figure));
}

function curvesSection() {
  const figure = ([channel, points]) => {
    const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
    return chart(channels[channel].name, ["reading", "undistorted"], () => ({ lines: [["faint", xs, xs], ["after", xs, ys]] }));
  };
  const text = "What the model does to each sensor's readings before unmixing. A perfect sensor would follow the grey line.";
  return section("curves", "Sensor curves", hint(text), element("div.panel.views", {}, data.curves.map(figure)));
}

function guide() {
  const keys = element("span.pointer", {}, "Drag across a trace to zoom, or turn the wheel with Ctrl. On a trace, ← and → move the cursor, + and − zoom, 0 shows all, and n finds the next peak. ");
  return element("p.hint.guide", {}, keys, element("span.touch", {}, "Pinch a trace to zoom, drag it to move, and tap it to read a value. "), backdropKey());
}

const parts = [
  isCleaning ? removedSection() : proposal.length && section("proposed", "Proposed for removal", element("div.panel", {}, reasons())),
  timeBar(),
  guide(),
  data.hearing && whoSoundsWhen(),
  ...(isCleaning ? [changeSection(), lockedSection()] : []),
  sourcesSection(),
  data.landscape && landscapeSection(data.landscape),
  data.curves.length && curvesSection(),
  tracesSection(),
];
document.querySelector("main").append(...parts.filter(Boolean));
if (data.command) document.body.append(commandBar());
setTicks(JSON.parse(withStorage((storage) => storage.getItem(STORE))) ?? proposal);
point(null);

// Whatever takes the focus is scrolled clear of the two bars, however tall they have grown.
for (const bar of document.querySelectorAll("#time, footer")) {
  const measure = () => document.documentElement.style.setProperty(`--${bar.localName}`, `${bar.offsetHeight}px`);
  new ResizeObserver(measure).observe(bar);
}

matchMedia("(prefers-color-scheme: dark)").onchange = () => repaint();
// A print has the panel of each ticked source, in the light theme.
addEventListener("beforeprint", () => {
  document.documentElement.classList.add("printing");
  document.querySelector("details")?.setAttribute("open", "");
  sourceInspector.showAlso(sources.filter((source) => ticked.has(source.index)));
  for (const update of tickers) update();
  for (const canvas of painters.keys()) paint(canvas);
});
addEventListener("afterprint", () => {
  document.documentElement.classList.remove("printing");
  sourceInspector.showUsual();
  repaint();
});
