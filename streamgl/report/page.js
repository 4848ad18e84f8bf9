// Draws the data that page.py describes. Names reach the DOM only as text, and Plotly only as escaped labels.
const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);

const INK = "#0f172a", GAINED = "#2563eb", LOST = "#f97316", GRID = "#eef2f6";
const HEALTH = [ // film.Health, then one state that only the page tells apart
  { name: "healthy", color: "#0d9488" },
  { name: "suspect", color: "#f59e0b" },
  { name: "silent", color: "#475569" },
  { name: "faulty", color: "#dc2626" },
  { name: "no reading", color: "#cbd5e1" },
];
const [HEALTHY, SUSPECT, SILENT, FAULTY, NO_READING] = HEALTH.keys();
const EVENTS = {
  sensor_fault: { name: "fault", color: HEALTH[FAULTY].color, symbol: "circle" },
  sensor_silent: { name: "silent", color: HEALTH[SILENT].color, symbol: "square" },
  sensor_recovered: { name: "recovered", color: HEALTH[HEALTHY].color, symbol: "triangle-up" },
  topology_change: { name: "rewired", color: "#7c3aed", symbol: "diamond" },
  stream_silent: { name: "stream silent", color: INK, symbol: "x" },
};
const EDGE_COLORS = ["#d5dde7", "#b4c0cf", "#8b9bb0"]; // weakest third first
const FRAME_MS = 70;
const ARRAYS = { uint8: Uint8Array, uint32: Uint32Array, float32: Float32Array, float64: Float64Array };

const count = (number) => number.toLocaleString("en-US");
const range = (start, stop) => Array.from({ length: stop - start }, (_, offset) => start + offset);
const starts = (counts) => counts.reduce((sums, next) => (sums.push(sums.at(-1) + next), sums), [0]);

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

function key({ name, color }, shape = "") {
  const node = element("span", `key ${shape}`, name);
  node.style.setProperty("--color", color);
  return node;
}

async function unpack(packed) {
  const entries = Object.entries(packed).map(async ([name, { type, gzip }]) => {
    const text = atob(gzip), bytes = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    return [name, new ARRAYS[type](await new Response(stream).arrayBuffer())];
  });
  return Object.fromEntries(await Promise.all(entries));
}

function draw(id, traces, layout) {
  const font = { family: getComputedStyle(document.body).fontFamily, size: 11, color: "#475569" };
  const hoverlabel = { bgcolor: INK, bordercolor: INK, font: { ...font, size: 12, color: "#fff" } };
  const config = { responsive: true, displayModeBar: false, showTips: false, scrollZoom: id === "network" };
  return Plotly.react(id, traces, { font, hoverlabel, showlegend: false, ...layout }, config);
}

async function main() {
  const film = await unpack(data.arrays), measures = await unpack(data.measures);
  const size = data.names.length, last = data.samples.length - 1, frames = range(0, last + 1);
  const nodeStart = starts(data.nodeCounts), edgeStart = starts(data.edgeCounts);
  const axis = data.dates ?? data.samples;
  const timeAxis = { type: data.dates ? "date" : "linear", gridcolor: GRID, zeroline: false, fixedrange: true };
  const tickRoom = data.dates ? 32 : 20;
  const recent = Math.max(1, Math.round(last / 20));
  const crowd = Math.sqrt(Math.max(1, ...data.nodeCounts));
  const state = { frame: last, pinned: last, sensor: null, playing: false };

  // A reading is an index into the film's per-node arrays, an edge into its per-edge arrays.
  const readingsOf = (frame) => range(nodeStart[frame], nodeStart[frame + 1]);
  const edgesOf = (frame) => range(edgeStart[frame], edgeStart[frame + 1]);
  const pairOf = (edge) => film.sources[edge] * size + film.targets[edge];
  const healthOf = (reading) => film.health[reading] || (isNaN(film.observed[reading]) ? NO_READING : HEALTHY);

  function readingOf(node, frame) {
    const offset = film.nodes.subarray(nodeStart[frame], nodeStart[frame + 1]).indexOf(node);
    return offset < 0 ? null : nodeStart[frame] + offset;
  }

  function edgesMissingFrom(other, frame) {
    const pairs = new Set(edgesOf(other).map(pairOf));
    return edgesOf(frame).filter((edge) => !pairs.has(pairOf(edge)));
  }

  function baseline() {
    const { frame, pinned } = state;
    return Math.max(0, { recent: frame - recent, previous: frame - 1, pinned }[$("baseline").value]);
  }

  // One path for many edges: as a trace, each edge would be an element of its own.
  const corner = Array.from(film.x, (x, node) => `${x},${film.y[node]}`);
  function lines(name, edges, color, width, opacity = 1) {
    const path = edges.map((edge) => `M${corner[film.sources[edge]]}L${corner[film.targets[edge]]}`).join("");
    return { name, type: "path", path, visible: path !== "", layer: "below", line: { color, width }, opacity };
  }

  function markers(nodes, marker, more = { hoverinfo: "skip" }) {
    return { x: nodes.map((n) => film.x[n]), y: nodes.map((n) => film.y[n]), mode: "markers", marker, ...more };
  }

  const extent = (values) => values.reduce(([a, b], v) => [Math.min(a, v), Math.max(b, v)], [Infinity, -Infinity]);
  const [[left, right], [bottom, top]] = [extent(film.x), extent(film.y)];
  const pad = 0.04 * Math.max(right - left, top - bottom) || 1;

  function drawNetwork() {
    const { frame, sensor } = state, before = baseline();
    const gained = edgesMissingFrom(before, frame), lost = edgesMissingFrom(frame, before);
    const edges = edgesOf(frame), readings = readingsOf(frame);
    const dot = Math.min(14, Math.max(3, 60 / crowd ** 0.7)), width = Math.min(1, Math.max(0.45, 12 / crowd));
    const rewired = data.events
      .filter((event) => event.type === "topology_change" && event.frame <= frame && event.frame >= frame - recent)
      .flatMap((event) => event.nodes);
    const ring = (color, size) => ({ symbol: "circle-open", size, color, line: { width: 2 } });
    const sensors = [NO_READING, HEALTHY, SUSPECT, SILENT, FAULTY].map((health) => {
      const nodes = readings.filter((r) => healthOf(r) === health).map((r) => film.nodes[r]);
      const { name, color } = HEALTH[health], alarmed = health === SILENT || health === FAULTY;
      const marker = { size: dot + (alarmed ? 5 : 0), color, line: { width: dot / 10, color: "#fff" } };
      const text = nodes.map((node) => data.labels[node]);
      return markers(nodes, marker, { name, text, customdata: nodes, hovertemplate: `%{text}<br>${name}<extra></extra>` });
    });
    const own = edges.filter((edge) => film.sources[edge] === sensor || film.targets[edge] === sensor);
    const ofStrength = (strength) => edges.filter((edge) => film.strengths[edge] === strength);
    const shapes = [
      ...EDGE_COLORS.map((color, strength) => lines("edges", ofStrength(strength), color, width * (1 + 0.6 * strength))),
      lines("lost", lost, LOST, 1.3 * width, 0.6),
      lines("gained", gained, GAINED, 1.5 * width, 0.8),
      lines("own", own, INK, 1.6),
    ];
    const changes = `${count(gained.length)} gained, ${count(lost.length)} lost since`;
    $("changes").textContent = `${count(edges.length)} edges · ${changes}`;
    return draw("network", [
      markers(rewired, ring(EVENTS.topology_change.color, dot + 7)),
      ...sensors,
      markers(sensor === null ? [] : [sensor], ring(INK, dot + 13)),
    ], {
      shapes,
      margin: { l: 0, r: 0, t: 4, b: 4 },
      dragmode: "pan",
      hovermode: "closest",
      uirevision: true,
      xaxis: { visible: false, range: [left - pad, right + pad] },
      yaxis: { visible: false, range: [bottom - pad, top + pad], scaleanchor: "x" },
    });
  }

  function drawSensor() {
    const { sensor } = state, readings = frames.map((frame) => readingOf(sensor, frame));
    const curve = (name, values, line) => ({
      name, line, x: axis, mode: last < 30 ? "lines+markers" : "lines", hovertemplate: "%{y:.6~g}",
      y: readings.map((reading) => (reading === null ? null : film.medians[sensor] + values[reading])),
    });
    const alarms = [];
    readings.forEach((reading, frame) => {
      const health = film.health[reading], open = alarms.at(-1);
      if (open?.health === health && open?.stop === frame - 1) open.stop = frame;
      else if (health === SILENT || health === FAULTY) alarms.push({ health, start: Math.max(0, frame - 1), stop: frame });
    });
    $("sensor-name").textContent = data.names[sensor] ?? "";
    return draw("sensor", [
      curve("expected", film.expected, { color: "#38bdf8", width: 2 }),
      curve("observed", film.observed, { color: INK, width: 1.1 }),
    ], {
      margin: { l: 44, r: 6, t: 24, b: tickRoom },
      showlegend: true,
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "reversed", bgcolor: "transparent" },
      hovermode: "x",
      xaxis: { ...timeAxis, fixedrange: false },
      yaxis: { gridcolor: GRID, zeroline: false, automargin: true, exponentformat: "e" },
      shapes: alarms.map(({ health, start, stop }) => ({
        x0: axis[start], x1: axis[stop], y0: 0, y1: 1, yref: "paper", layer: "below",
        fillcolor: HEALTH[health].color, opacity: 0.16, line: { width: 0 },
      })),
    });
  }

  function drawTimeline() {
    const kinds = Object.entries(EVENTS).filter(([type]) => data.events.some((event) => event.type === type));
    const marks = kinds.map(([type, { name, color, symbol }]) => {
      const events = data.events.filter((event) => event.type === type);
      return {
        name, x: events.map((event) => axis[event.frame]), y: events.map(() => name), yaxis: "y2", mode: "markers",
        marker: { color, symbol, size: 9, line: { width: 1, color: "#fff" } },
        customdata: events, showlegend: false, cliponaxis: false,
        text: events.map((event) => event.nodes.slice(0, 4).map((node) => data.labels[node]).join(", ")),
        hovertemplate: `${name} at sample %{customdata.sample:,}<br>%{text}<extra></extra>`,
      };
    });
    const gained = frames.map((frame) => (frame ? edgesMissingFrom(frame - 1, frame).length : 0));
    const lost = frames.map((f) => (f ? gained[f] + data.edgeCounts[f - 1] - data.edgeCounts[f] : 0));
    // The first frames are the graph forming, which would dwarf every later change.
    const settled = Math.max(2, ...gained.slice(2 * recent), ...lost.slice(2 * recent));
    const area = (name, counts, sign, color) => ({
      name, x: axis, y: counts.map((n) => sign * n), text: counts, mode: "lines", fill: "tozeroy",
      line: { color, width: 1 }, hovertemplate: `%{text} ${name}<extra></extra>`,
    });
    const curves = Object.entries(measures).map(([name, y]) => ({
      name, x: axis, y, yaxis: "y3", mode: "lines", connectgaps: true,
      line: { color: INK, width: 1.5 }, hovertemplate: "%{y:.3~g}<extra></extra>",
    }));
    const split = 1 - 0.1 * kinds.length; // events above, then any measures, then the edges
    const band = (...domain) => ({
      domain, gridcolor: GRID, zeroline: false, fixedrange: true, nticks: 4, ticklabelstandoff: 6,
    });
    const areas = [area("edges gained", gained, 1, GAINED), area("edges lost", lost, -1, LOST)];
    return draw("timeline", [...marks, ...areas, ...curves], {
      margin: { l: 104, r: 184, t: 4, b: tickRoom, autoexpand: false },
      showlegend: true,
      legend: { x: 1, xref: "container", xanchor: "right", y: 0.5, yanchor: "middle", font: { size: 10 } },
      hovermode: "closest",
      xaxis: { ...timeAxis, range: last ? [axis[0], axis[last]] : undefined },
      yaxis: { ...band(0, (curves.length ? 0.45 : 1) * split - 0.03), range: [-1.05 * settled, 1.05 * settled] },
      yaxis2: { ...band(split - 0.01, 1), type: "category", dtick: 1, range: [kinds.length - 0.5, -0.5] },
      yaxis3: { ...band(0.5 * split, split - 0.03), visible: curves.length > 0 },
    });
  }

  // The cursors are plain elements, so that playing redraws the network alone.
  function moveCursor(id) {
    const plot = $(id), cursor = plot.querySelector(".cursor") ?? plot.appendChild(element("div", "cursor"));
    const place = (value) => (data.dates ? Date.parse(`${value.replace(" ", "T")}${value.length > 10 ? "Z" : ""}`) : value);
    const [from, to] = plot.layout.xaxis.range.map(place), share = (place(axis[state.frame]) - from) / (to - from);
    const { x, y, width, height } = plot.querySelector(".draglayer .xy .nsewdrag").getBBox();
    const start = id === "timeline" ? 0 : y;
    cursor.hidden = !(share >= 0 && share <= 1);
    Object.assign(cursor.style, { left: `${x + share * width}px`, top: `${start}px`, height: `${y + height - start}px` });
  }

  async function show(frame) {
    state.frame = $("slider").value = frame;
    const date = data.dates ? `\n${data.dates[frame].replace(/\.000$/, "")} UTC` : "";
    $("clock").textContent = `sample ${count(data.samples[frame])}${date}`;
    const reading = readingOf(state.sensor, frame);
    $("sensor-health").replaceChildren(key(HEALTH[reading === null ? NO_READING : healthOf(reading)]));
    const latest = eventRows[data.events.findLastIndex((event) => event.frame <= frame)];
    $("events").querySelector(".now")?.classList.remove("now");
    latest?.classList.add("now");
    if (latest && !$("events").matches(":hover")) $("events").scrollTop = latest.offsetTop - $("events").clientHeight / 2;
    ["sensor", "timeline"].forEach(moveCursor);
    await drawNetwork();
  }

  async function select(sensor, frame = state.frame) {
    state.sensor = sensor ?? state.sensor;
    await drawSensor();
    await show(frame);
  }

  function setPlaying(playing) {
    clearTimeout(state.timer);
    state.playing = playing;
    $("play").textContent = playing ? "Pause" : "Play";
    if (playing) advance(state.frame === last ? 0 : state.frame + 1);
  }

  // A network that is slow to draw skips a few frames, to keep the pace.
  function advance(frame) {
    const started = performance.now();
    const step = () => Math.min(4, Math.max(1, Math.floor((performance.now() - started) / FRAME_MS)));
    if (frame === last) setPlaying(false);
    else state.timer = setTimeout(() => advance(Math.min(last, state.frame + step())), FRAME_MS);
    show(frame);
  }

  const total = Object.values(data.eventCounts).reduce((sum, next) => sum + next, 0);
  const summary = {
    sensors: count(size),
    samples: count(data.samples[last]),
    "samples a frame": count(data.stride),
    ...(data.monitored && {
      faults: count(data.eventCounts.sensor_fault ?? 0),
      rewirings: count(data.eventCounts.topology_change ?? 0),
    }),
    "largest error bound": data.errorBound,
  };
  for (const [name, value] of Object.entries(summary)) {
    $("summary").append(element("div", "", element("dt", "", name), element("dd", "", value)));
  }
  $("legend").append(
    ...(data.monitored ? HEALTH : [HEALTH[HEALTHY], HEALTH[NO_READING]]).map((health) => key(health)),
    ...(data.monitored ? [key(EVENTS.topology_change, "ring")] : []),
    key({ name: "edge gained", color: GAINED }, "line"),
    key({ name: "edge lost", color: LOST }, "line"),
  );
  const eventRows = data.events.map((event) => {
    const when = event.date?.slice(0, 19) ?? `sample ${count(event.sample)}`;
    const what = element("span", "", element("strong", "", event.who), element("span", "quiet", event.details));
    const row = element("button", "", element("span", "quiet", when), key(EVENTS[event.type]), what);
    row.title = `sample ${count(event.sample)}\n${event.who}\n${event.details}`;
    row.onclick = () => select(event.nodes[0], event.frame);
    return row;
  });
  const nothing = data.monitored ? "No events." : "This run had no monitor. streamgl monitor finds faults and rewiring.";
  $("events").append(...(eventRows.length ? eventRows : [element("p", "quiet", nothing)]));
  if (total > eventRows.length) $("events-note").textContent = `${count(eventRows.length)} of ${count(total)} shown`;
  for (const name of data.names) $("sensor-names").append(new Option(name));
  $("slider").max = last;
  document.querySelector("main").hidden = false;

  await drawTimeline();
  await select(data.events.findLast((event) => event.type === "sensor_fault")?.nodes[0] ?? film.nodes[nodeStart[last]]);

  $("play").onclick = () => setPlaying(!state.playing);
  $("slider").oninput = () => show($("slider").valueAsNumber);
  $("baseline").onchange = () => show((state.pinned = state.frame));
  $("search").onchange = () => data.names.includes($("search").value) && select(data.names.indexOf($("search").value));
  $("network").on("plotly_click", ({ points }) => select(points[0].customdata));
  $("timeline").on("plotly_click", ({ points: [{ customdata: event, pointIndex }] }) =>
    select(event?.nodes[0], event?.frame ?? pointIndex));
  for (const id of ["sensor", "timeline"]) $(id).on("plotly_afterplot", () => moveCursor(id));
}

$("notes").textContent = data.samples ? data.notes.join(" ") : "The stream held no samples.";
if (data.samples) await main();
document.body.dataset.ready = "true";
