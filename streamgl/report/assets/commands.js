// What the operator can do. Each command changes the state, and an update follows.

function showNetwork(network) {
  Object.assign(state, ofOneNetwork(), { network });
  zoomLens(0);
}

/** Move to the moment `at`, and bring it into the chart. */
function goTo(at) {
  state.cursor = at && at.sample < state.overview.sample ? { sample: at.sample, time: at.time } : null;
  const { from, to, value } = plots.chart.axis,
    width = to - from,
    place = value(state.cursor ?? state.overview);
  if (!state.cursor) state.zoom &&= { width };
  else state.zoom = { width, end: place < from || place > to ? place + width / 2 : to };
}

function step(by) {
  const frames = state.overview.frames.graph,
    { sample } = state.cursor ?? state.overview;
  const ahead = by > 0 ? frames.filter((f) => f.sample > sample) : frames.filter((f) => f.sample < sample).reverse();
  if (ahead.length || by > 0) goTo(ahead[Math.min(Math.abs(by), ahead.length) - 1]);
  state.event = null;
}

function stepReading(by) {
  const { sample, time, observed } = state.trace,
    now = (state.cursor ?? state.overview).sample;
  const index = sample[by > 0 ? "findIndex" : "findLastIndex"]((s, i) => by * (s - now) > 0 && observed[i] !== null);
  if (index >= 0) goTo({ sample: sample[index], time: time[index] });
}

/** Widen the chart by `factor`, about the cursor. */
function zoomChart(factor) {
  const { from, to, value, isDated } = plots.chart.axis,
    width = Math.max((to - from) * factor, isDated ? 0.01 : 4);
  state.zoom = { width, end: state.cursor && width < Infinity ? value(state.cursor) + width / 2 : undefined };
}

/** Show a spell in alarm, with as much again on either side, and no less than some hundred samples. */
function zoomTo({ start, end }) {
  const { overview } = state,
    [first, from, to, last] = [overview.start, start, end ?? overview, overview].map(plots.chart.axis.value);
  const margin = Math.max(to - from, (60 * (last - first)) / (overview.sample - overview.start.sample + 1));
  state.zoom = { width: Math.min(last, to + margin) - from + margin, end: to + margin };
}

function showEvent(event) {
  const { overview, history, kind } = state;
  const sensor = event.nodes.includes(state.sensor) ? state.sensor : (event.nodes.find(sensorOf) ?? state.sensor);
  Object.assign(state, { event, pin: null, sensor });
  if (event.type === "stream_silent")
    return goTo(overview.frames.graph.findLast(({ sample }) => sample <= event.sample));
  if (event.type !== "topology_change") {
    goTo(event);
    const spell = spellsOf(state.sensor).findLast(({ start, end }) =>
      [start.sample, end?.sample].includes(event.sample),
    );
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
    state.refusal = error.status
      ? `Not done: ${error.message}.`
      : "The console did not answer, so that may not have been done.";
  });
  state.isActing = false;
  update({ mustAsk: true });
}

const commands = {
  sensor(node, target) {
    if (!sensorOf(node)) return;
    state.sensor = node;
    if (isLive)
      history.replaceState(
        null,
        "",
        `#${new URLSearchParams({ ...(state.network && { network: state.network }), node })}`,
      );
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
    const ring = $("ring"),
      map = $("map"),
      from = (place, size) => parseFloat(place) - size / 2;
    zoomLens(Number(factor), [from(ring.style.left, map.clientWidth), from(ring.style.top, map.clientHeight)]);
  },
  acknowledge: (id) => operate("acknowledge", Number(id)),
  mute: (node) => operate(sensorOf(node).muted ? "unmute" : "mute", node),
  accept: (node) => confirm(`Take the readings of ${nameOf(node)} as normal from now on?`) && operate("accept", node),
  acceptNetwork: () => confirm("Take the network as it is now for normal?") && operate("accept", null),
  replace: (node) =>
    confirm(`Has ${nameOf(node)} been replaced? It will be learned afresh.`) && operate("replace", node),
};
