// The page's state, and the one loop that fetches what it then needs and draws it.

const POLL_MS = 500,
  NETWORKS_MS = 3000,
  DETAIL_MS = 900,
  FRAME_MS = 90;
const ofOneNetwork = () => ({
  overview: null,
  history: null,
  trace: null,
  frame: null,
  pinned: null,
  beforeAlarm: null, // documents
  sensor: null,
  event: null,
  zoom: null,
  pin: null,
  cursor: null, // a moment, or null to follow the latest
});
const linked = new URLSearchParams(location.hash.slice(1));
const state = {
  ...ofOneNetwork(),
  title: $("title").textContent,
  connected: true,
  networks: [],
  network: linked.get("network"),
  sensor: linked.get("node"),
  kind: "graph",
  tab: "sensors",
  filter: "all",
  query: "",
  order: "time",
  isReversed: false,
  pages: 1,
  alarmPages: 1,
  player: null,
  trouble: "",
  refusal: "",
  isActing: false,
  isLocked: false,
};
const fetchedAt = { networks: -Infinity, details: -Infinity };

async function fetchOverview() {
  if (isLive && (!state.overview || performance.now() > fetchedAt.networks + NETWORKS_MS)) {
    const { title, connected, networks } = await ask(null, "networks");
    networks.sort((p, q) => !p.alarms - !q.alarms || NATURALLY.compare(p.name, q.name));
    Object.assign(state, { title, connected, networks });
    fetchedAt.networks = performance.now();
    if (!networks.length) return void Object.assign(state, { overview: null });
    if (state.network === null) state.network = networks[0].name;
    else if (!networks.some(({ name }) => name === state.network)) showNetwork(networks[0].name);
  }
  const { network, overview: known } = state,
    overview = await ask(network, "overview", isLive ? state.kind : null, known);
  const isRestarted = !known || known.watched_since !== overview.watched_since;
  const isStale = isRestarted || state.history.revision < overview.history_revision;
  const history = isStale ? await ask(network, "history") : state.history;
  if (network !== state.network) return;
  if (isRestarted) Object.assign(state, { ...ofOneNetwork(), sensor: state.sensor });
  Object.assign(state, { overview, history });
  if (sensorOf(state.sensor) || !overview.start) return;
  const worst = standingAlarms(overview)
    .find(({ type }) => !eventKind(type).isWide)
    ?.nodes.find(sensorOf);
  state.sensor = worst ?? overview.sensors.toSorted(ORDERS.time)[0]?.node ?? null;
}

async function fetchDetails() {
  const { network, overview, sensor, trace, kind } = state;
  const frameAt = (at) => {
    const wanted = at && overview.frames[kind].findLast(({ sample }) => sample <= at.sample);
    const known = [state.frame, state.pinned, state.beforeAlarm].find(
      (frame) => frame?.kind === kind && frame.sample === wanted?.sample,
    );
    // The latest frame may have given way to a later one by now, and that is then the one wanted.
    const key = isLive && at === overview ? null : wanted?.sample;
    return wanted ? (known ?? ask(network, kind, key).then((frame) => Object.assign(frame, { kind }))) : null;
  };
  const needsTrace = trace?.node !== sensor || trace.revision < overview.revision;
  if (needsTrace) fetchedAt.details = performance.now();
  const unless404 = (promise) =>
    Promise.resolve(promise).catch((error) => (error.status === 404 ? null : Promise.reject(error)));
  const at = state.cursor ?? overview,
    wanted = [needsTrace ? ask(network, "sensor", sensor) : trace, frameAt(at), frameAt(state.pin)];
  const [newTrace, frame, pinned] = await Promise.all(wanted.map(unless404));
  // Nothing is learned from a sensor in alarm, so it may lose its edges just when the operator wants them.
  const spell = spellAt(sensor, at),
    beforeAlarm = spell && !edgesAt(frame, sensor).length ? await unless404(frameAt(spell.start)) : null;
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
      const turn = { ...work },
        before = { ...state };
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
    const wrongToken = sessionStorage.getItem("token") === null ? "" : "That is not the token.";
    state.trouble = state.isLocked ? wrongToken : `${reason} What you see may be out of date.`;
  }
}
