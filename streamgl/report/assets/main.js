// The page's state, what changes it, and the one loop that fetches what it then needs and draws it.

const POLL_MS = 500, NETWORKS_MS = 3000, DETAIL_MS = 900, FRAME_MS = 90;
const ofOneNetwork = () => ({
  overview: null, history: null, trace: null, frame: null, pinned: null, beforeAlarm: null, // documents
  sensor: null, event: null, zoom: null, pin: null,
  cursor: null, // a moment, or null to follow the latest
});
const linked = new URLSearchParams(location.hash.slice(1));
const state = {
  ...ofOneNetwork(),
  title: $("title").textContent, networks: [], network: linked.get("network"), sensor: linked.get("node"), kind: "graph",
  tab: "sensors", filter: "all", query: "", order: "time", isReversed: false, pages: 1, alarmPages: 1,
  player: null, trouble: "", refusal: "", isActing: false, isLocked: false,
};
const fetchedAt = { networks: -Infinity, details: -Infinity };

async function fetchOverview() {
  if (isLive && (!state.overview || performance.now() > fetchedAt.networks + NETWORKS_MS)) {
    const { title, networks } = await ask(null, "networks");
    networks.sort((p, q) => !p.alarms - !q.alarms || NATURALLY.compare(p.name, q.name));
    Object.assign(state, { title, networks });
    fetchedAt.networks = performance.now();
    if (!networks.length) return void Object.assign(state, { overview: null });
    if (state.network === null) state.network = networks[0].name;
    else if (!networks.some(({ name }) => name === state.network)) showNetwork(networks[0].name);
  }
  const { network, overview: known } = state, overview = await ask(network, "overview", isLive ? state.kind : null, known);
  const isRestarted = !known || known.watched_since !== overview.watched_since;
  const isStale = isRestarted || state.history.revision < overview.history_revision;
  const history = isStale ? await ask(network, "history") : state.history;
  if (network !== state.network) return;
  if (isRestarted) Object.assign(state, { ...ofOneNetwork(), sensor: state.sensor });
  Object.assign(state, { overview, history });
  if (sensorOf(state.sensor) || !overview.start) return;
  const worst = standingAlarms(overview).find(({ type }) => !eventKind(type).isWide)?.nodes.find(sensorOf);
  state.sensor = worst ?? overview.sensors.toSorted(ORDERS.time)[0]?.node ?? null;
}

async function fetchDetails() {
  const { network, overview, sensor, trace, kind } = state;
  const frameAt = (at) => {
    const wanted = at && overview.frames[kind].findLast(({ sample }) => sample <= at.sample);
    const known = [state.frame, state.pinned, state.beforeAlarm].find((frame) => frame?.kind === kind && frame.sample === wanted?.sample);
    // The latest frame may have given way to a later one by now, and that is then the one wanted.
    const key = isLive && at === overview ? null : wanted?.sample;
    return wanted ? known ?? ask(network, kind, key).then((frame) => Object.assign(frame, { kind })) : null;
  };
  const needsTrace = trace?.node !== sensor || trace.revision < overview.revision;
  if (needsTrace) fetchedAt.details = performance.now();
  const unless404 = (promise) => Promise.resolve(promise).catch((error) => (error.status === 404 ? null : Promise.reject(error)));
  const at = state.cursor ?? overview, wanted = [needsTrace ? ask(network, "sensor", sensor) : trace, frameAt(at), frameAt(state.pin)];
  const [newTrace, frame, pinned] = await Promise.all(wanted.map(unless404));
  // Nothing is learned from a sensor in alarm, so it may lose its edges just when the operator wants them.
  const spell = spellAt(sensor, at), beforeAlarm = spell && !edgesAt(frame, sensor).length ? await unless404(frameAt(spell.start)) : null;
  if (network === state.network) Object.assign(state, { trace: newTrace, frame, pinned, beforeAlarm });
}

const hasSamples = () => Boolean(state.overview?.start && sensorOf(state.sensor));

function draw() {
  drawHeader(state);
  $("sign-in").hidden = !state.isLocked;
  $("empty").hidden = hasSamples() || state.isLocked;
  fill($("empty"), isLive ? "Waiting for the first sample." : "The stream held no samples.");
  document.querySelector("main").hidden = !hasSamples();
  if (hasSamples()) [drawAlarms, drawList, drawTime, drawSensor, drawNetwork].forEach((part) => part(state));
}

const work = { isRunning: false, mustAsk: false, mustDraw: false };

/** Bring the page up to date. Calls that come meanwhile are served together, in one more turn. */
async function update({ mustAsk = false, mustDraw = true } = {}) {
  Object.assign(work, { mustAsk: work.mustAsk || mustAsk, mustDraw: work.mustDraw || mustDraw });
  if (work.isRunning) return;
  work.isRunning = true;
  document.body.ariaBusy = true;
  try {
    while (work.mustAsk || work.mustDraw) {
      const turn = { ...work }, before = { ...state };
      work.mustAsk = work.mustDraw = false;
      await fetchAll(turn);
      if (turn.mustDraw || Object.keys(state).some((name) => state[name] !== before[name])) draw();
    }
  } finally {
    work.isRunning = document.body.ariaBusy = false;
  }
}

async function fetchAll({ mustAsk, mustDraw }) {
  try {
    if (mustAsk) await fetchOverview();
    // Of a quick stream, the page's own polls fetch the details only every other time.
    const isDue = mustDraw || !state.trace || performance.now() > fetchedAt.details + DETAIL_MS;
    if (hasSamples() && isDue) await fetchDetails();
    if (mustAsk) Object.assign(state, { trouble: "", isLocked: false });
  } catch (error) {
    if (!isLive) throw error;
    state.isLocked = error.status === 401;
    if (error.status === 404) fetchedAt.networks = -Infinity;
    const reason = error.status ? `The console answered: ${error.message}.` : "The console does not answer.";
    state.trouble = state.isLocked ? "" : `${reason} What you see may be out of date.`;
  }
}

function showNetwork(network) {
  Object.assign(state, ofOneNetwork(), { network });
  zoomLens(0);
}

/** Move to the moment `at`, and bring it into the chart. */
function goTo(at) {
  state.cursor = at && at.sample < state.overview.sample ? { sample: at.sample, time: at.time } : null;
  const { from, to, value } = plots.chart.axis, width = to - from, place = value(state.cursor ?? state.overview);
  if (!state.cursor) state.zoom &&= { width };
  else state.zoom = { width, end: place < from || place > to ? place + width / 2 : to };
}

function step(by) {
  const frames = state.overview.frames.graph, { sample } = state.cursor ?? state.overview;
  const ahead = by > 0 ? frames.filter((f) => f.sample > sample) : frames.filter((f) => f.sample < sample).reverse();
  if (ahead.length || by > 0) goTo(ahead[Math.min(Math.abs(by), ahead.length) - 1]);
  state.event = null;
}

function stepReading(by) {
  const { sample, time, observed } = state.trace, now = (state.cursor ?? state.overview).sample;
  const index = sample[by > 0 ? "findIndex" : "findLastIndex"]((s, i) => by * (s - now) > 0 && observed[i] !== null);
  if (index >= 0) goTo({ sample: sample[index], time: time[index] });
}

/** Widen the chart by `factor`, about the cursor. */
function zoomChart(factor) {
  const { from, to, value, isDated } = plots.chart.axis, width = Math.max((to - from) * factor, isDated ? 0.01 : 4);
  state.zoom = { width, end: state.cursor && width < Infinity ? value(state.cursor) + width / 2 : undefined };
}

/** Show a spell in alarm, with as much again on either side, and no less than some hundred samples. */
function zoomTo({ start, end }) {
  const { overview } = state, [first, from, to, last] = [overview.start, start, end ?? overview, overview].map(plots.chart.axis.value);
  const margin = Math.max(to - from, (60 * (last - first)) / (overview.sample - overview.start.sample + 1));
  state.zoom = { width: Math.min(last, to + margin) - from + margin, end: to + margin };
}

function showEvent(event) {
  const { overview, history, kind } = state;
  Object.assign(state, { event, pin: null, sensor: event.nodes.find(sensorOf) ?? state.sensor });
  if (event.type === "stream_silent") return goTo(overview.frames.graph.findLast(({ sample }) => sample <= event.sample));
  if (event.type !== "topology_change") {
    goTo(event);
    const spell = spellsOf(state.sensor).findLast(({ start, end }) => [start.sample, end?.sample].includes(event.sample));
    return spell && zoomTo(spell);
  }
  const { before, after } = framesAround(event, overview.frames[kind], history.events);
  state.pin = before ?? null;
  return goTo(after);
}

const reveal = (id) => isNarrow() && $(id).scrollIntoView();

async function operate(action, target) {
  Object.assign(state, { isActing: true, refusal: "" });
  await act(state.network, action, target).catch((error) => {
    state.refusal = error.status ? `Not done: ${error.message}.` : "The console did not answer, so that may not have been done.";
  });
  state.isActing = false;
  update({ mustAsk: true });
}

const commands = {
  sensor(node, target) {
    if (!sensorOf(node)) return;
    state.sensor = node;
    if (isLive) history.replaceState(null, "", `#${new URLSearchParams({ ...(state.network && { network: state.network }), node })}`);
    if (target?.closest("#list")) reveal("sensor");
  },
  alarm(id) {
    const alarm = state.overview.alarms.find((standing) => standing.id === Number(id));
    Object.assign(state, { event: alarm, cursor: null, zoom: null });
    commands.sensor(alarm.nodes[0]);
    reveal("sensor");
  },
  event(number) {
    showEvent(state.history.events.find((event) => event.number === Number(number)));
    reveal(state.pin ? "network" : "sensor");
  },
  spell(sample) {
    const spell = spellsOf(state.sensor).find(({ start }) => start.sample === Number(sample));
    Object.assign(state, { cursor: spell.start, event: null });
    zoomTo(spell);
  },
  kind(kind) {
    state.kind = kind;
    if (state.event?.type === "topology_change") showEvent(state.event);
  },
  pin() {
    const { sample, time } = state.cursor ?? state.overview;
    Object.assign(state, { pin: state.pin ? null : { sample, time }, event: null });
  },
  play() {
    if (state.player) return void (state.player = clearInterval(state.player));
    if (!state.cursor) step(-Infinity);
    state.player = setInterval(() => {
      if (work.isRunning || !hasSamples()) return;
      step(1);
      if (!state.cursor) commands.play();
      update();
    }, FRAME_MS);
  },
  now: () => Object.assign(state, { cursor: null, event: null, zoom: null }),
  tab: (tab) => Object.assign(state, { tab, filter: "all", pages: 1 }),
  sort: (order) => Object.assign(state, { order, isReversed: order === state.order && !state.isReversed }),
  more: () => state.pages++,
  moreAlarms: () => state.alarmPages++,
  export: () => exportList(state),
  zoomChart: (factor) => zoomChart(Number(factor)),
  zoomMap(factor) {
    const ring = $("ring"), map = $("map"), from = (place, size) => parseFloat(place) - size / 2;
    zoomLens(Number(factor), [from(ring.style.left, map.clientWidth), from(ring.style.top, map.clientHeight)]);
  },
  acknowledge: (id) => operate("acknowledge", Number(id)),
  mute: (node) => operate(sensorOf(node).muted ? "unmute" : "mute", node),
  accept: (node) => confirm(`Take the readings of ${nameOf(node)} as normal from now on?`) && operate("accept", node),
  acceptNetwork: () => confirm("Take the network as it is now for normal?") && operate("accept", null),
  replace: (node) => confirm(`Has ${nameOf(node)} been replaced? It will be learned afresh.`) && operate("replace", node),
};

/** `change`, followed by an update. */
const andUpdate = (change) => (...given) => void (change(...given), update());

document.addEventListener("click", (event) => {
  const target = event.target.closest("[data-do]");
  if (target) andUpdate(commands[target.dataset.do])(target.dataset.on, target);
});
$("search").oninput = andUpdate(() => Object.assign(state, { query: $("search").value, pages: 1 }));
$("filter").onchange = andUpdate(() => Object.assign(state, { filter: $("filter").value, pages: 1 }));
$("sensitivity").onchange = () => operate("sensitivity", $("sensitivity").value);
$("networks").onchange = () => (showNetwork($("networks").value), update({ mustAsk: true }));
$("sign-in").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", $("token").value.replace(/[^!-~]/g, ""));
  update({ mustAsk: true });
};

const KEYS = {
  ArrowLeft: ({ shiftKey }) => step(shiftKey ? -10 : -1),
  ArrowRight: ({ shiftKey }) => step(shiftKey ? 10 : 1),
  ",": () => stepReading(-1),
  ".": () => stepReading(1),
  p: commands.play,
  n: commands.now,
  c: commands.pin,
  "/": () => $("search").select(),
};

/** What a key does where the focus is, if anything. */
function keyAction({ key, target }) {
  const firstRow = () => $("list").querySelector("tbody tr, .event");
  if (target.id === "search") {
    const own = { Enter: () => firstRow()?.click(), ArrowDown: () => firstRow()?.focus(), Escape: () => target.blur() };
    return own[key] ?? (!target.value && key.startsWith("Arrow") && KEYS[key]);
  }
  if (target.matches("input") || (target.matches("select") && !key.startsWith("Arrow"))) return null;
  if (target.id === "timeline") return { Home: () => step(-Infinity), End: commands.now }[key] ?? KEYS[key];
  if (!target.matches("#list tbody tr, #list .event")) return KEYS[key];
  const move = (row) => (row?.focus(), isNarrow() || row?.click());
  const own = { ArrowDown: () => move(target.nextSibling), ArrowUp: () => move(target.previousSibling), Enter: () => target.click() };
  return own[key] ?? KEYS[key];
}

document.addEventListener("keydown", (event) => {
  const action = hasSamples() && !(event.ctrlKey || event.metaKey || event.altKey) && keyAction(event);
  if (action) (event.preventDefault(), andUpdate(action)(event));
});

const frameNear = (x) => nearest([...state.overview.frames.graph, state.overview], (at) => Math.abs(plots.timeline.axis.x(at) - x));
const scrub = ([x]) => (goTo(frameNear(x)), (state.event = null));
followPointer($("timeline"), {
  hover(point) {
    const { markAt, crowd } = plots.timeline, event = markAt(point), at = frameNear(point[0]), n = crowd[Math.round(point[0])];
    if (event) return [when(event), eventKind(event.type).name];
    const measures = state.overview.measures.map(({ name, points }) => [name, points.findLast(([s]) => s <= at.sample)?.[2]]);
    return [
      when(at),
      n > 0 && `${counted(n, "sensor")} in alarm`,
      n === undefined && at.changed > 0 && `${counted(at.changed, "edge")} changed`,
      measures.map(([name, value]) => value != null && `${name}: ${significant(value, 3)}`),
    ];
  },
  click: andUpdate((point) => (plots.timeline.markAt(point) ? showEvent(plots.timeline.markAt(point)) : scrub(point))),
  drag: andUpdate(scrub),
});

const readingMoment = (index) => ({ sample: state.trace.sample[index], time: state.trace.time[index] });
followPointer($("chart"), {
  hover([x]) {
    if (!state.trace) return null;
    const { axis, readingAt } = plots.chart, index = readingAt(x), place = Math.round(axis.at(x));
    const at = index === undefined ? { sample: place, time: axis.isDated ? place : null } : readingMoment(index);
    const isDuring = ({ start, end }) => axis.value(start) <= axis.value(at) && !(end && axis.value(end) <= axis.value(at));
    const spell = spellsOf(state.sensor).findLast(isDuring);
    const alarm = spell && `${eventKind(spell.type).name} for ${span(spell.start, spell.end ?? state.overview)}`;
    return [when(at), readingWords(state.trace, index), alarm];
  },
  click: andUpdate(([x]) => {
    const index = plots.chart.readingAt(x);
    if (index !== undefined) goTo(readingMoment(index));
  }),
  drag: ([x], _, [from]) => filled($("brush"), { x: Math.min(x, from), width: Math.abs(x - from) }, []),
  drop: andUpdate(([x], [from]) => {
    const [first, last] = extent([x, from].map(plots.chart.axis.at));
    if (Math.abs(x - from) > 5 && last > first) state.zoom = { width: last - first, end: last };
  }),
});
$("chart").ondblclick = andUpdate(() => zoomChart(Infinity));

followPointer($("map"), {
  hover(point) {
    const node = plots.map(point);
    return node !== undefined && [nameOf(node), nameOf(node) !== node && node, standingOf(node, state.cursor).name];
  },
  click: andUpdate((point) => commands.sensor(plots.map(point))),
  drag: andUpdate(([x, y], last) => lens.zoom > 1 && Object.assign(lens, { x: lens.x + x - last[0], y: lens.y + y - last[1] })),
});
$("map").onwheel = (event) => {
  if (isNarrow() && !event.ctrlKey) return; // there the page scrolls
  event.preventDefault();
  zoomLens(Math.exp(-event.deltaY / 300), [event.offsetX - $("map").clientWidth / 2, event.offsetY - $("map").clientHeight / 2]);
  update();
};
addEventListener("scroll", () => showTip());
matchMedia("(prefers-color-scheme: dark)").onchange = () => update();

await update({ mustAsk: true });
const resizing = new ResizeObserver(() => update());
["chart", "map", "timeline"].forEach((id) => resizing.observe($(id)));
if (isLive) setInterval(() => update({ mustAsk: true, mustDraw: false }), POLL_MS);
