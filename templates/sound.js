// Players, spectrograms, and who sounds when.

const HEAT = palette([[10, 8, 30], [70, 25, 110], [175, 55, 110], [245, 135, 70], [252, 245, 190]], 64);
/** The decibels under its loudest that a spectrogram shows, and that count as sounding. */
const [DEPTH, AUDIBLE] = [65, 30];
const players = [];

/** Plays either version of a `sound`, under these `labels`. The switch keeps the place. */
function player(name, sound, labels) {
  const [from, to] = [timeOf(sound.clip[0]), endOf(sound.clip[1])];
  const versions = sound.clips.map((clip, n) =>
    element("audio", { controls: true, preload: "metadata", hidden: n === 0, src: `data:audio/wav;base64,${clip}`, "aria-label": `${name}: ${labels[n]}` }),
  );
  players.push(...versions);
  for (const audio of versions) {
    const follow = () => {
      if (audio.paused) return;
      const time = from + audio.currentTime;
      if (time < view.from || time > view.to) show(time, span());
      point(time);
      requestAnimationFrame(follow);
    };
    audio.onplay = () => {
      for (const other of players) if (other !== audio) other.pause();
      follow();
    };
  }
  const choice = (label, n) => {
    const onchange = () => {
      const [next, last] = [versions[n], versions[1 - n]];
      next.currentTime = last.currentTime;
      if (!last.paused) next.play();
      [next.hidden, last.hidden] = [false, true];
    };
    const radio = element("input", { type: "radio", name: `player-${players.length}`, checked: n === 1, onchange });
    return element("label", {}, radio, label);
  };
  const choices = element("span.switch", { role: "radiogroup", "aria-label": `What to hear of ${name}` }, labels.map(choice));
  const clip = button(`Clip: ${number(from, 0.1)} to ${number(to, 0.1)} s`, () => show(from, to - from), `Show the clip of ${name}`);
  return element("div.player", {}, choices, versions, clip);
}

/** Version `n` of a sound's spectrograms. All of its versions share one scale. */
function spectrogram(title, name, sound, n) {
  const { bands, highest, column, first } = data.hearing;
  const levels = once(() => unpack(sound.spectrograms[n]));
  const loudest = once(() => extremes(...sound.spectrograms.map(unpack))[1]);
  const painter = (pen, width, height) => {
    const [values, floor] = [levels(), loudest() - DEPTH];
    const columnAt = (x) => clamp(Math.floor((frameAt(view.from + (span() * x) / width).frame - first) / column), 0, values.length / bands - 1);
    const edges = Array.from({ length: width + 1 }, (_, x) => columnAt(x));
    const level = (x, y) => {
      let [most, at] = [-Infinity, edges[x]];
      do most = Math.max(most, values[at * bands + bands - 1 - y]);
      while (++at < edges[x + 1]);
      return (most - floor) / DEPTH;
    };
    pen.drawImage(picture(width, bands, HEAT, level), 0, 0, width, height);
    for (const hertz of [250, 1000, 3000, 8000].filter((hertz) => hertz < 0.9 * highest)) {
      const [text, y] = [hertz < 1000 ? `${hertz} Hz` : `${hertz / 1000} kHz`, height * (1 - Math.sqrt(hertz / highest))];
      pen.fillStyle = "#000a";
      pen.fillRect(0, y - 7, pen.measureText(text).width + 6, 14);
      Object.assign(pen, { fillStyle: "white" }).fillText(text, 3, y);
    }
  };
  const caption = [title, ` (${DEPTH} dB, in steps of ${lasting(column)})`].flat();
  return framed(caption, surface(".tall", `Spectrogram of ${name}`, painter), () => "");
}

/** A strip that is the darker, the nearer `source` is to its loudest. */
function activity(source) {
  const painter = (pen, width, height) => {
    backdrop(pen, width, height);
    // A cell holds at least a period of a low voice.
    const cell = Math.max(2, (0.02 * width) / span());
    const swings = [];
    for (const { x, low, high } of runsOf(source.signal, width).flat()) {
      const n = Math.floor(Math.max(x, 0) / cell);
      swings[n] = Math.max(swings[n] ?? 0, high, -low);
    }
    pen.fillStyle = colour("after");
    swings.forEach((swing, n) => {
      pen.globalAlpha = clamp(1 + (20 * Math.log10(swing / source.peak)) / AUDIBLE, 0, 1) || 0;
      pen.fillRect(Math.round(n * cell), 0, Math.round((n + 1) * cell) - Math.round(n * cell), height);
    });
  };
  return element("div.strip", {}, element("span", {}, source.name), surface(".thin", `When ${source.name} sounds`, painter));
}

function whoSoundsWhen() {
  const strips = element("div.panel.strips", {}, sources.map(activity), timeAxis());
  return section("activity", "Who sounds when", hint(`Each strip fades out ${AUDIBLE} dB under its source's peak.`), strips);
}
