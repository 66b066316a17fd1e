// The overview of the sources, the panel of each, and the command that the ticks make.

/** Up to this many sources or channels all have their panels open. */
const FEW = data.hearing ? 8 : 4;

/** The sources that are ticked, as indices. They start as what was removed, or is proposed. */
const proposal = sources.filter((source) => source.reason).map((source) => source.index);
const ticked = new Set(proposal);
const tickers = [];
const STORE = `ica-ticks-${data.key}`;

/** A browser may refuse a file its storage. The ticks then last until the page is closed. */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

function setTicks(indices) {
  ticked.clear();
  for (const index of indices) ticked.add(index);
  for (const update of tickers) update();
}

function keepTicks(indices) {
  setTicks(indices);
  withStorage((storage) => storage.setItem(STORE, JSON.stringify(indices)));
}

/** The name of `source`, with its box if the page has a command. Marks `panel()` while it is ticked. */
function tickable(source, text, panel) {
  if (!data.command) return element("span.name", {}, text);
  const onchange = () => keepTicks(box.checked ? [...ticked, source.index] : [...ticked].filter((index) => index !== source.index));
  const box = element("input", { type: "checkbox", autocomplete: "off", onchange, "aria-label": `Remove ${source.name}` });
  const update = () => {
    box.checked = ticked.has(source.index);
    panel().classList.toggle("ticked", box.checked);
  };
  tickers.push(update);
  queueMicrotask(update);
  return element("label.name", {}, box, text);
}

const labelTag = (source) =>
  source.label && element(`b.tag.label.${source.label}`, {}, `${source.label} ${Math.round(100 * source.confidence)}%`);
const separation = (source) => source.separation != null && `${number(source.separation, 1)} dB`;
const fact = (name, value) => value && element("span", {}, `${name} `, element("b", {}, value));

/** What stands for a source at a glance: its map, or else its spectrum. */
function likeness(source) {
  if (data.montages.length) return map(source);
  return canvas("canvas.sketch", `Spectrum of ${source.name}`, (pen, width, height) => {
    const [levels, hertz] = [source.signal.spectrum(), data.frequencies];
    const [low, high] = padded(extremes(levels));
    const across = (n) => (width * Math.log(hertz[n] / hertz[0])) / Math.log(hertz.at(-1) / hertz[0]);
    line(pen, "after", Array.from(levels, (level, n) => [across(n), (height * (high - level)) / (high - low)]));
  });
}

function sourcePanel(source) {
  const { name, unit, signal, sound } = source;
  const header = element(
    "header",
    {},
    element("h3", {}, tickable(source, name, () => panel)),
    labelTag(source),
    source.doubts.map((doubt) => element("b.tag.warning", {}, doubt)),
    fact("variance", percent(source.variance_share)),
    fact("separation", separation(source)),
    fact("kurtosis", number(source.kurtosis, 0.01)),
    fact("negentropy", source.negentropy !== null && `${number(source.negentropy, 0.001)} nats`),
  );
  const maps = data.montages.map((montage) => element("figure.head", {}, element("figcaption", {}, SENSORS[montage.kind]), map(source, montage)));
  const panel = element(
    "article.panel.source",
    { id: `source-${source.index + 1}` },
    header,
    source.reason && element("p.reason", {}, source.reason),
    sound && player(name, sound, [`the mixture in ${channels[source.weights[0][0]].name}`, "separated"]),
    lane("Trace, unfiltered", name, unit, [["after", signal]], ".tall"),
    sound && spectrogram("Spectrogram", name, sound, 1),
    timeAxis(signal),
    element("div.views", {}, maps, bars(source), spectrum([["after", signal]], unit), density(source)),
  );
  return panel;
}

/** A place for the panels of `items`, which `make` builds when they are first wanted. */
function inspector(items, make) {
  const [box, panels] = [element("div.inspector"), new Map()];
  const showOnly = (wanted) => {
    for (const item of wanted) if (!panels.has(item)) panels.set(item, make(item));
    box.replaceChildren(...wanted.map((item) => panels.get(item)));
  };
  const isAllOpen = items.length <= FEW;
  let opened = items[0];
  const showUsual = () => showOnly(isAllOpen ? items : [opened]);
  const open = (item) => {
    opened = item;
    showUsual();
    panels.get(item).scrollIntoView({ block: "nearest" });
  };
  showUsual();
  return { box, open, isAllOpen, showUsual, showAlso: (more) => isAllOpen || showOnly([...new Set([opened, ...more])]) };
}

/** `overview` beside the `inspector` that its `openers` fill, one for each of `items`. */
function workbench(overview, inspector, items, openers) {
  const mark = (item) => openers.forEach((opener, n) => opener.setAttribute("aria-current", !inspector.isAllOpen && items[n] === item));
  for (const [n, opener] of openers.entries()) {
    opener.onclick = () => {
      mark(items[n]);
      inspector.open(items[n]);
    };
  }
  mark(items[0]);
  return element(inspector.isAllOpen ? "div" : "div.workbench", {}, overview, inspector.box);
}

function sourceTile(source) {
  const opener = element("button.opener", { type: "button", "aria-label": `Look at ${source.name}` }, likeness(source));
  const figures = [percent(source.variance_share), separation(source)].filter(Boolean).join(" · ");
  // A doubt about every source is the verdict's to tell.
  const isOwn = (doubt) => !sources.every((other) => other.doubts.includes(doubt));
  const doubt = source.doubts.some(isOwn) && element("b.tag.warning", { title: source.doubts.join(", ") }, "doubt");
  const name = tickable(source, `${source.index + 1}`, () => tile);
  const tile = element("div.tile", { title: source.reason ?? "" }, element("div", {}, name, doubt), opener, labelTag(source), element("span", {}, figures));
  return { source, tile, opener };
}

function sourceOrders() {
  const has = (field) => sources.some((source) => source[field] != null);
  const isArtefact = (source) => !["brain", "other"].includes(source.label);
  return {
    Number: () => 0,
    "Ticked first": (a, b) => ticked.has(b.index) - ticked.has(a.index),
    ...(has("label") && {
      Label: (a, b) => isArtefact(b) - isArtefact(a) || a.label.localeCompare(b.label) || b.confidence - a.confidence,
      "Least confident": (a, b) => a.confidence - b.confidence,
    }),
    ...(has("separation") && { "Least separated": (a, b) => a.separation - b.separation }),
    Kurtosis: (a, b) => b.kurtosis - a.kurtosis,
    Negentropy: (a, b) => b.negentropy - a.negentropy,
  };
}

function sourceFilters() {
  const labels = [...new Set(sources.map((source) => source.label).filter(Boolean))].sort();
  return {
    All: () => true,
    Ticked: (source) => ticked.has(source.index),
    "Not ticked": (source) => !ticked.has(source.index),
    ...(sources.some((source) => source.doubts.length) && { "In doubt": (source) => source.doubts.length }),
    ...Object.fromEntries(labels.map((label) => [`Label: ${label}`, (source) => source.label === label])),
  };
}

const sourceInspector = inspector(sources, sourcePanel);
const tiles = sources.map(sourceTile);

function sourcesSection() {
  const grid = element("div.tiles", {}, tiles.map(({ tile }) => tile));
  let [order, filter] = [() => 0, () => true];
  const arrange = () => {
    for (const { source, tile } of tiles) tile.hidden = !filter(source);
    grid.append(...[...tiles].sort((a, b) => order(a.source, b.source)).map(({ tile }) => tile));
  };
  const tools = element(
    "div.tools",
    {},
    menu("Sort", sourceOrders(), (choice) => arrange((order = choice))),
    menu("Show", sourceFilters(), (choice) => arrange((filter = choice))),
    data.command && button("Reset ticks", () => keepTicks(proposal)),
  );
  const overview = element("div.panel", { id: "overview" }, tools, grid);
  const filtered = data.highpass ? `, high-passed at ${Number(data.highpass.toPrecision(3))} ${frequencyUnit}` : "";
  return section(
    "sources",
    "Sources",
    hint(
      `Under each: ${sources[0].label ? "its label with the confidence, " : ""}its share of the variance${separation(sources[0]) ? ", and its predicted separation" : ""}. `,
      `Maps, weights and densities are of what the fit saw${filtered}. Traces and spectra have no filter.`,
    ),
    workbench(overview, sourceInspector, sources, tiles.map(({ opener }) => opener)),
  );
}

/** The sources that were removed or are proposed, each with the reason. */
function reasons() {
  const row = (index) => {
    const source = sources[index];
    const opener = element("button.opener", { type: "button", "aria-label": `Look at why ${source.name} is ticked` }, likeness(source));
    opener.onclick = () => tiles[index].opener.click();
    return element("li", {}, opener, element("p", {}, element("b", {}, source.name), " ", labelTag(source), element("br"), source.reason));
  };
  return element("ul.reasons", {}, proposal.map(row));
}

// The names in the command were quoted when the page was made. Only numbers are added here.
function commandBar() {
  const { before, after, choice, manner, hint } = data.command;
  const [code, advice] = [element("code", { id: "command" }), element("small")];
  const copy = button("Copy", async () => {
    getSelection().selectAllChildren(code);
    await navigator.clipboard.writeText(code.textContent);
    copy.textContent = "Copied";
  });
  tickers.push(() => {
    const isAsShown = choice !== null && ticked.size === proposal.length && proposal.every((index) => ticked.has(index));
    // A label in the list keeps its treatment, but would take an unticked source that bears it.
    const isWanted = (label) => label && sources.every((source) => source.label !== label || ticked.has(source.index));
    const labels = new Set(data.treatments.map(([, label]) => label).filter(isWanted));
    const list = [...[...ticked].sort((a, b) => a - b).map((index) => index + 1), ...labels].join(",");
    const words = isAsShown ? [choice] : ["--remove", list || "none", manner];
    copy.hidden = !list && !isCleaning;
    copy.textContent = "Copy";
    code.textContent = copy.hidden ? "Tick the sources to remove, and the command appears here." : [before, ...words, after].filter(Boolean).join(" ");
    const outcome = isAsShown ? "This gives the file shown. " : isCleaning ? "The ticks have changed, so this gives another file than the one shown. " : "";
    advice.textContent = copy.hidden ? "" : outcome + hint;
  });
  return element("footer", {}, element("div", { "aria-live": "polite" }, code, advice), copy);
}
