// What a cleaning did: what went, how each channel changed, and what is left of the artefacts.

const beforeAndAfter = () => [keyed("before", "before"), " ", keyed("after", "after")];
const versionsOf = (channel) => [["before", channel.before], ["after", channel.after]];
/** The share of its variance in the input that a channel lacks in the output. */
const varianceLost = ({ before, after }) => (before.variance ? 1 - after.variance / before.variance : 0);
const mostChanged = once(() => {
  const change = ({ before, lost }) => (before.variance ? lost.variance / before.variance : 0);
  return [...channels].sort((a, b) => change(b) - change(a));
});

function removedSection() {
  const treatments = data.treatments.map(([text]) => element("p.sentence", {}, `${text}.`));
  const isEmpty = !proposal.length && !treatments.length;
  return section("removed", "What was removed", element("div.panel", {}, reasons(), treatments, isEmpty && "No source was removed."));
}

function channelPanel(channel) {
  const { name, unit, sound, lost } = channel;
  const rms = `${number(Math.sqrt(lost.variance))} ${unit}`;
  const header = element("header", {}, element("h3", {}, name), fact("variance taken out", percent(varianceLost(channel))), fact("standard deviation subtracted", rms));
  return element(
    "article.panel.channel",
    {},
    header,
    sound && player(name, sound, ["before", "after"]),
    lane(beforeAndAfter(), `${name}, before and after`, unit, versionsOf(channel), ".tall"),
    lane(keyed("lost", "subtracted"), `what ${name} lost`, unit, [["lost", lost]]),
    sound && ["before", "after"].map((version, n) => spectrogram(`Spectrogram ${version}`, `${name} ${version}`, sound, n)),
    timeAxis(lost),
    spectrum(versionsOf(channel), unit),
  );
}

function changeSection() {
  const { bands } = data.changes;
  const title = ([name, start], n) => {
    const [from, to] = [start, bands[n + 1]?.[1]].map((edge) => edge && `${Number(edge.toPrecision(2))}`);
    return element("th", { scope: "col" }, name, element("small", {}, to ? `${from}–${to}` : `${from}+`));
  };
  const cell = (share) => {
    const made = element("td", {}, `${number(100 * share, 1)}%`);
    made.style.setProperty("--share", clamp(share, 0, 1));
    return made;
  };
  const openers = mostChanged().map((channel) => element("button.opener", { type: "button" }, channel.name));
  const row = (channel, n) => {
    const cells = data.changes.channels[channel.index]?.map(cell) ?? element("td", { colSpan: bands.length }, "not measured");
    return element("tr", {}, element("th", { scope: "row" }, openers[n]), cells);
  };
  const head = element("thead", {}, element("tr", {}, element("th", {}, "Channel", element("small", {}, frequencyUnit)), bands.map(title)));
  const table = element("table", {}, head, element("tbody", {}, mostChanged().map(row)));
  return section(
    "change",
    "Before and after",
    hint("The table gives the RMS of what each channel lost, as a share of what it had in that band. Traces, spectra and variances are those of the input and of the written file, with no filter."),
    workbench(element("div.panel.scrolled", {}, table), inspector(mostChanged(), channelPanel), mostChanged(), openers),
  );
}

/** Every channel's average around some events, before and after, on one scale. */
function lockedPanel({ names: [what, clock], events, bin, reach, channels: packed }) {
  // Channels in other units would not share an axis.
  const { unit } = mostChanged()[0];
  const shown = channels.filter((channel) => channel.unit === unit && channel.lost.variance > 0);
  const averages = [0, 1].map((version) => shown.map(({ index }) => unpack(packed[index][version])));
  if (!shown.length) return null;
  const times = Array.from(averages[0][0], (_, n) => (n * bin + (bin - 1) / 2 - reach) / rate);
  const y = padded(extremes(...averages.flat()));
  const figure = (version, n) => {
    const [low, high] = extremes(...averages[n]);
    const caption = [keyed(version, version), `: up to ${number(Math.max(high, -low))} ${unit}`];
    return chart(caption, ["s", unit], () => ({ y, lines: averages[n].map((values) => [version, times, values, 1]) }));
  };
  let turn = 0;
  const next = () => {
    visit(timeOf(events[turn++ % events.length]));
    document.querySelector("#change .inspector").scrollIntoView({ block: "nearest" });
  };
  const header = element("header", {}, element("h3", {}, `${events.length} ${what}`), `timed by ${clock}`, button("Show one", next, `Show the next of the ${what} of ${clock}`));
  return element("article.panel", {}, header, element("div.pair", {}, ["before", "after"].map(figure)));
}

function lockedSection() {
  const panels = data.locked.map(lockedPanel).filter(Boolean);
  const text = "Each line is a changed channel's average around the events, less its level at the start. What is left of an artefact shows here.";
  return panels.length && section("locked", "Averages around the artefacts", hint(text), panels);
}
