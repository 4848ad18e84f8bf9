// The two plots along time: one sensor's readings, and the timeline of the whole run.

const TIME_STEPS = [
  1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 10800, 21600, 43200, 86400, 172800, 604800, 1209600,
];
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
const MONTH_SECONDS = 2.63e6;
const RECENT = 300; // readings that a live chart shows at first

function multiples(step, from, to) {
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.min(50, Math.floor(to / step) - first + 1) }, (_, i) => (first + i) * step);
}

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= least);
}

/** [time, text] at round times, at least `least` seconds apart. */
function dateTicks(from, to, least) {
  const day = (iso) => `${Number(iso.slice(8, 10))} ${MONTHS[iso.slice(5, 7) - 1]}`;
  const step = least < 0.5 ? roundStep(least) : TIME_STEPS.find((seconds) => seconds >= least);
  if (step) {
    const clock = (iso) => iso.slice(11, step < 1 ? 23 : step < 60 ? 19 : 16);
    return multiples(step, from, to).map((time) => [time, (time % 86400 ? clock : day)(isoTime(time))]);
  }
  const months = [1, 2, 3, 6].find((n) => n * MONTH_SECONDS >= least) ?? 12 * Math.ceil(least / MONTH_SECONDS / 12);
  return multiples(months, from / MONTH_SECONDS - 1, to / MONTH_SECONDS + 1)
    .map((month) => [Date.UTC(1970, month) / 1000, `${MONTHS[month % 12]} ${1970 + Math.floor(month / 12)}`])
    .filter(([time]) => time >= from && time <= to);
}

/** Places moments between two columns of pixels: by their time if `isDated`, and otherwise by their sample. */
function timeAxis(isDated, [from, to], left, right) {
  if (to <= from) [from, to] = [from - 1, from + 1];
  const scale = (right - left) / (to - from),
    value = (at) => (isDated ? at.time : at.sample);
  const pixel = (place) => Math.round(10 * (left + (place - from) * scale)) / 10;
  const ticks = isDated
    ? dateTicks(from, to, 72 / scale)
    : multiples(roundStep(Math.max(1, 72 / scale)), from, to).map((sample) => [sample, count(sample)]);
  return {
    isDated,
    from,
    to,
    value,
    pixel,
    x: (at) => clamp(pixel(value(at)), left - 1, right + 1),
    at: (x) => from + (clamp(x, left, right) - left) / scale,
    grid: (height) =>
      ticks.map(([place, text]) => [
        svg("line", { class: "grid", x1: pixel(place), x2: pixel(place), y2: height }),
        svg(
          "text",
          {
            x: clamp(pixel(place), 3.2 * text.length, right - 3.2 * text.length),
            y: height + 13,
            "text-anchor": "middle",
          },
          text,
        ),
      ]),
  };
}

const isInOrder = (times) => times.every((time, i) => isDate(time) && !(time < times[i - 1]));
const rule = (axis, at, height, style) =>
  at &&
  axis.value(at) >= axis.from &&
  axis.value(at) <= axis.to &&
  svg("line", { class: style, x1: axis.x(at), x2: axis.x(at), y2: height });
const nearest = (items, distance) => items.reduce((best, item) => (distance(item) < distance(best) ? item : best));

/** The indices of a trace's readings, in runs that no gap interrupts: neither a missing reading nor missing rows. */
function runsOf({ sample, observed }, places) {
  const pace = (i) => (places[i] - places[i - 1]) / (sample[i] - sample[i - 1]);
  const paces = places.map((_, i) => pace(i)).filter((step) => step > 0);
  const longest = Math.min(1.5 * quantile(paces, 0.9), 5 * quantile(paces, 0.5)),
    runs = [];
  observed.forEach((value, i) => {
    if (value === null) return;
    if (!i || observed[i - 1] === null || pace(i) > longest) runs.push([]);
    runs.at(-1).push(i);
  });
  return runs;
}

/** The stretches of each run in which `holds`. */
function stretches(runs, holds) {
  const found = [];
  for (const run of runs) {
    run.forEach((i, place) => {
      if (holds(i) && (!place || !holds(run[place - 1]))) found.push([]);
      if (holds(i)) found.at(-1).push(i);
    });
  }
  return found;
}

/** The stretch to show. `zoom` is {width, end}, and with no end it follows the latest reading. */
function viewOf(places, zoom, usualWidth) {
  const [first, last] = places.length ? [places[0], places.at(-1)] : [0, 1];
  const width = Math.min(zoom?.width ?? usualWidth, last - first),
    end = clamp(zoom?.end ?? last, first + width, last);
  return [end - width, end];
}

/** Draws a sensor's readings, and gives what the pointer needs to know of them. */
function drawChart(plot, trace, { spells, zoom, cursor, now, isFollowing }) {
  const { sample, time, observed, expected, band } = trace,
    width = plot.clientWidth,
    height = plot.clientHeight - 17;
  const isDated = (trace.isDated ??= time.length > 0 && isInOrder(time)),
    places = isDated ? time : sample;
  const onset = spells.find(({ end }) => !end)?.start[isDated ? "time" : "sample"] ?? Infinity;
  const recent = Math.max(places.at(-1) - places.at(-RECENT), 1.5 * (places.at(-1) - onset));
  const [from, to] = viewOf(places, zoom, (isFollowing && recent) || Infinity);
  const runs = stretches((trace.runs ??= runsOf(trace, places)), (i) => !(places[i + 1] < from || places[i - 1] > to));
  const banded = stretches(runs, (i) => expected[i] !== null && band[i] !== null);
  const edge = (sign) => (i) => expected[i] + sign * band[i];
  const reach = banded.length
    ? [quantile(banded.flat().map(edge(-1)), 0.02), quantile(banded.flat().map(edge(1)), 0.98)]
    : [];
  const [low, high] = runs.length ? extent([...reach, ...extent(runs.flat().map((i) => observed[i]))]) : [0, 0];
  const pad = 0.06 * (high - low || Math.abs(high) || 1),
    [bottom, top] = [low - pad, high + pad];
  const y = (value) => Math.round(10 * height * clamp((top - value) / (top - bottom), -9, 1)) / 10;
  const levels = runs.length ? multiples(roundStep(((top - bottom) * 34) / Math.max(height, 34)), bottom, top) : [];
  const labels = levels.map((level) => significant(level, 14));
  const left = 8 + 6.5 * Math.max(2, ...labels.map((label) => label.length));
  const axis = timeAxis(isDated, [from, to], left, width - 3);
  const through = (run, value) => run.map((i) => `${axis.pixel(places[i])},${y(value(i))}`).join("L");
  const curve = (style, parts, value) => [
    svg("path", {
      class: style,
      d: parts
        .filter((run) => run.length > 1)
        .map((run) => `M${through(run, value)}`)
        .join(""),
    }),
    svg("path", {
      class: `${style} alone`,
      d: parts
        .filter((run) => run.length === 1)
        .map((run) => `M${through(run, value)}h0`)
        .join(""),
    }),
  ];
  const isInView = ({ start, end }) => axis.value(start) <= axis.to && axis.value(end ?? now) >= axis.from;
  const shades = spells.filter(isInView).map(({ type, start, end }) => {
    const [x, stop] = [axis.x(start), axis.x(end ?? now)];
    return svg("rect", { class: `shade ${eventKind(type).tone}`, x: x - 1, width: Math.max(0, stop - x) + 2, height });
  });
  fill(
    plot,
    svg(
      "svg",
      {},
      axis.grid(height),
      levels.map((level, i) => [
        svg("line", { class: "grid", x1: left, x2: width, y1: y(level), y2: y(level) }),
        svg("text", { x: left - 6, y: clamp(y(level) + 4, 9, height), "text-anchor": "end" }, labels[i]),
      ]),
      svg(
        "svg",
        {
          x: left,
          width: Math.max(0, width - left),
          height,
          viewBox: `${left} 0 ${Math.max(0, width - left)} ${height}`,
        },
        shades,
        svg("path", {
          class: "band",
          d: banded.map((run) => `M${through(run, edge(1))}L${through(run.toReversed(), edge(-1))}Z`).join(""),
        }),
        !banded.length &&
          curve(
            "expected",
            stretches(runs, (i) => expected[i] !== null),
            (i) => expected[i],
          ),
        svg(
          "g",
          { class: runs.flat().length > 1.5 * width ? "dense" : null },
          curve("observed", runs, (i) => observed[i]),
        ),
        rule(axis, cursor, height, "fine"),
      ),
      svg("rect", { id: "brush", class: "shade fine", height }),
      !runs.length && svg("text", { x: width / 2, y: height / 2, "text-anchor": "middle" }, "No readings here"),
    ),
  );
  /** The reading under column `x`, or undefined in a gap. */
  const readingAt = (x) => {
    const gap = (i) => Math.abs(axis.pixel(places[i]) - x);
    const near = runs.filter((run) => x > axis.pixel(places[run[0]]) - 3 && x < axis.pixel(places[run.at(-1)]) + 3);
    return near.length ? nearest(near.flat(), gap) : undefined;
  };
  return { axis, readingAt, hasBand: banded.length > 0 };
}

/** How many sensors are in alarm in each column of pixels. Each sensor's `spells` are in order. */
function crowding(spells, axis, now, width) {
  const steps = new Array(width + 2).fill(0),
    countedTo = new Map();
  for (const { node, start, end } of spells) {
    const from = Math.max(Math.floor(axis.x(start)), countedTo.get(node) ?? 0),
      to = Math.floor(axis.x(end ?? now)) + 1;
    if (to <= from) continue;
    steps[from] += 1;
    steps[to] -= 1;
    countedTo.set(node, to);
  }
  let level = 0;
  return steps.map((step) => (level += step));
}

/** Draws the run: sensors in alarm or else edges changed, events of the whole network, and any measures. */
function drawTimeline(plot, overview, history, { cursor, pin }) {
  const width = plot.clientWidth,
    height = plot.clientHeight - 17,
    frames = overview.frames.graph;
  const isDated = isInOrder([overview.start, ...frames, overview].map(({ time }) => time));
  const axis = timeAxis(
    isDated,
    [overview.start, overview].map((at) => (isDated ? at.time : at.sample)),
    4,
    width - 4,
  );
  const isMonitored = overview.sensitivity !== null,
    later = frames.filter(({ changed }) => changed !== null);
  const crowd = isMonitored ? crowding(history.spells, axis, overview, width) : [];
  const points = isMonitored ? crowd.map((n, x) => [x, n]) : later.map((frame) => [axis.x(frame), frame.changed]);
  // The first graphs gain all their edges at once, which would flatten the rest.
  const most = Math.max(isMonitored ? 3 : 1, quantile([0, ...points.map(([, n]) => n)], isMonitored ? 1 : 0.95));
  const through = (pairs, low, high) =>
    pairs
      .map(
        ([x, value]) => `${x},${(height - (height - 4) * Math.min(1, (value - low) / (high - low || 1))).toFixed(1)}`,
      )
      .join("L");
  const raised = stretches([points.map((_, i) => i)], (i) => points[i][1] > 0).map((run) => run.map((i) => points[i]));
  const marks = history.events
    .filter(({ type }) => eventKind(type).isWide && eventKind(type).tone !== "fine")
    // Silence is stamped by the wall clock, which need not be the stream's.
    .map((event) => [
      axis.x(event.type === "stream_silent" ? (frames.findLast((f) => f.sample <= event.sample) ?? overview) : event),
      event,
    ]);
  const curves = overview.measures.map(({ points: all }) => {
    const pairs = all.filter(([, , value]) => value !== null).map((point) => [axis.x(moment(point)), point[2]]);
    return (
      pairs.length > 0 &&
      svg("path", { class: "usual", d: `M${through(pairs, ...extent([0, ...pairs.map(([, v]) => v)]))}h0` })
    );
  });
  fill(
    plot,
    svg(
      "svg",
      {},
      axis.grid(height),
      svg("line", { class: "grid", x2: width, y1: height, y2: height }),
      svg("path", {
        class: `area ${isMonitored ? "fault" : "usual"}`,
        d: raised.map((run) => `M${run[0][0]},${height}L${through(run, 0, most)}V${height}`).join(""),
      }),
      curves,
      marks.map(([x, { type }]) => svg("path", { class: `mark ${eventKind(type).tone}`, d: `M${x},5h0` })),
      rule(axis, pin, height, "pin"),
      svg("g", { "stroke-width": 2 }, rule(axis, cursor ?? overview, height, "fine")),
    ),
  );
  const markAt = ([x, y]) => marks.findLast(([place]) => Math.hypot(place - x, 5 - y) < 9)?.[1];
  return { axis, crowd, markAt, types: [...new Set(marks.map(([, { type }]) => type))] };
}
