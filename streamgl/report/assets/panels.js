// The header, and the words around the three plots.

const MOST_LISTED = 200;
const plots = {}; // what each last drew, for the pointer

const sensorOf = (node) =>
  (state.overview.byName ??= new Map(state.overview.sensors.map((s) => [s.node, s]))).get(node);
const nameOf = (node) => sensorOf(node)?.label ?? node;
const sensorLink = (node) => button("sensor", node, { class: "link", title: node }, nameOf(node));

function spellsOf(node) {
  return (state.history.byNode ??= Map.groupBy(state.history.spells, (spell) => spell.node)).get(node) ?? [];
}

const spellAt = (node, at) =>
  spellsOf(node).findLast(({ start, end }) => start.sample <= at.sample && !(end?.sample <= at.sample));

/** A sensor's state at the moment `at`, or with null now. It claims no health that nothing has judged. */
function standingOf(node, at) {
  const sensor = sensorOf(node),
    type = at ? spellAt(node, at)?.type : sensor?.alarm;
  if (type) return eventKind(type);
  if (!at && sensor?.muted) return { name: "Muted", tone: "muted" };
  return { name: state.overview.sensitivity === null ? "Not monitored" : "No alarm", tone: "usual" };
}

function pulse({ overview, trouble, connected }) {
  if (!isLive) return quiet("Report");
  if (trouble) return key("fault", "Not connected");
  if (!connected) return key("fault", "The broker does not answer");
  if (overview?.ended) return key("usual", "The input has ended");
  return overview?.silent ? key("silent", "The stream is silent") : key("fine", "Live");
}

function drawHeader(state) {
  const { overview, networks, trouble, refusal } = state,
    alarms = overview?.alarms.filter((a) => !a.acknowledged).length;
  fill($("pulse"), pulse(state));
  fill($("title"), state.title);
  document.title = `${isLive && alarms ? `(${alarms}) ` : ""}${state.network ? `${state.network} · ` : ""}${state.title} · streamgl`;
  $("trouble").hidden = !trouble && !refusal;
  fill($("trouble"), trouble || refusal);
  $("networks").hidden = !networks.some(({ name }) => name);
  if (plots.networks !== networks && document.activeElement !== $("networks")) {
    // an open menu must hold still
    const options = networks.map(({ name, alarms }) =>
      html("option", { value: name }, name, alarms > 0 && ` (${counted(alarms, "alarm")})`),
    );
    fill($("networks"), options);
    plots.networks = networks;
  }
  if ($("networks").value !== state.network) $("networks").value = state.network;
  const isDated = overview?.start && isDate(overview.start.time) && isDate(overview.time);
  fill(
    $("facts"),
    overview?.start &&
      [
        counted(overview.sensors.length, "sensor"),
        counted(overview.sample, "sample"),
        isDated && `${when(overview.start)} to ${when(overview)} UTC`,
        !isDated && overview.start.sample > 1 && `shown from ${when(overview.start)}`,
      ]
        .filter(Boolean)
        .map((fact) => html("span", {}, fact)),
  );
}

function drawTime(state) {
  const { overview, history, cursor } = state,
    at = cursor ?? overview;
  plots.timeline = drawTimeline($("timeline"), overview, history, state);
  fill($("play"), state.player ? "Pause" : "Play");
  $("now").setAttribute("aria-pressed", !cursor);
  fill($("clock"), when(at), isDate(at.time) && quiet(` UTC · sample ${count(at.sample)}`));
  filled(
    $("timeline"),
    {
      "aria-valuemin": overview.start.sample,
      "aria-valuemax": overview.sample,
      "aria-valuenow": at.sample,
      "aria-valuetext": when(at),
    },
    [],
  );
  fill(
    $("timeline-keys"),
    overview.sensitivity === null ? key("usual", "Edges changed") : key("fault", "Sensors in alarm"),
    plots.timeline.types.map(eventKind).map(({ tone, name }) => key(tone, name)),
    overview.measures.map(({ name }) => key("usual line", name)),
    html("span", {}, "← → move time"),
  );
}

/** What a sensor read at `index` of its trace, and what was expected. */
function readingWords({ observed, expected, band }, index) {
  if (observed[index] == null) return ["no reading"];
  const margin = band[index] === null ? "" : ` ± ${significant(band[index], 2)}`;
  return [`read ${observed[index]}`, expected[index] !== null && `expected ${expected[index]}${margin}`].filter(
    Boolean,
  );
}

function drawSensor(state) {
  const { overview, cursor, sensor: node } = state,
    sensor = sensorOf(node),
    { tone, name } = standingOf(node, cursor);
  const trace = state.trace?.node === node ? state.trace : null,
    spells = spellsOf(node);
  const isFollowing = isLive && !overview.ended;
  if (trace)
    plots.chart = drawChart($("chart"), trace, { spells, zoom: state.zoom, cursor, now: overview, isFollowing });
  // Where readings are thinned, the one kept is from another time, and is not passed off as this one's.
  const at = cursor?.sample ?? trace?.sample.at(-1),
    index = trace?.sample.indexOf(at);
  const reading = trace && (index >= 0 || at > trace.thinned_to) && readingWords(trace, index).join(", ");
  fill(
    $("sensor-head"),
    html("h2", { id: "sensor-name" }, nameOf(node), sensor.label !== null && quiet(` ${node}`)),
    html("span", { id: "sensor-state", class: `key ${tone}` }, name),
    html("span", { id: "sensor-reading", class: "quiet" }, reading),
    isLive &&
      overview.sensitivity !== null &&
      html(
        "span",
        { class: "bar right" },
        button("mute", node, { title: "A muted sensor raises no alarms" }, sensor.muted ? "Unmute" : "Mute"),
        sensor.alarm === "sensor_fault" &&
          button("accept", node, { title: "Take its readings as the new normal" }, "Accept as normal"),
        button("replace", node, { title: "It is new hardware: learn it afresh" }, "Replaced"),
      ),
  );
  fill(
    $("chart-keys"),
    key("line", "Readings"),
    plots.chart?.hasBand ? key("band", "Expected") : key("expected", "Expected"),
    trace?.stride > 1 && html("span", {}, `1 in ${count(trace.stride)} kept up to sample ${count(trace.thinned_to)}`),
  );

  const own = edgesAt(state.beforeAlarm ?? state.frame, node).sort(strongestFirst);
  fill(
    $("sensor-side"),
    html("h3", {}, state.kind === "graph" ? "Neighbours" : "Direct links", state.beforeAlarm && " before its alarm"),
    html(
      "div",
      { id: "neighbours" },
      own
        .slice(0, MOST_LISTED)
        .map(({ a, b, weight }) =>
          html(
            "div",
            { class: "row" },
            sensorLink(a === node ? b : a),
            html(
              "span",
              {
                class: `strength ${weight < 0 ? "mirrored" : ""}`,
                style: `--share: ${Math.abs(weight / own[0].weight)}`,
              },
              html("span", {}, weight.toPrecision(2)),
            ),
          ),
        ),
    ),
    !own.length && html("p", { class: "quiet" }, "None at this time."),
    spells.length > 0 && html("h3", {}, counted(sensor.alarms, "alarm")),
    html(
      "div",
      { id: "spells" },
      spells
        .slice(-MOST_LISTED)
        .reverse()
        .map(({ type, start, end }) =>
          html(
            "div",
            { class: "row" },
            button("spell", start.sample, { class: "link" }, key(eventKind(type).tone, when(start))),
            quiet(span(start, end ?? overview)),
          ),
        ),
    ),
  );
}

function changeRows(edges) {
  return [
    edges
      .slice(0, MOST_LISTED)
      .map(({ a, b, weight, sign }) =>
        html(
          "div",
          { class: "row" },
          html("span", {}, key(`line ${sign}`), sensorLink(a), " – ", sensorLink(b)),
          quiet(weight.toPrecision(2)),
        ),
      ),
    edges.length > MOST_LISTED && html("p", { class: "quiet" }, `and ${count(edges.length - MOST_LISTED)} weaker`),
  ];
}

function drawChanges({ overview, event, pin, frame, pinned }, changes) {
  const note = (text) => html("p", { class: "quiet" }, text),
    isRewiring = event?.type === "topology_change";
  if (!pin) {
    const rewirings = state.history.events
      .filter(({ type }) => type === "topology_change")
      .slice(-MOST_LISTED)
      .reverse();
    return fill(
      $("changes"),
      html("h3", {}, "Changes"),
      rewirings.map((rewiring) =>
        html(
          "div",
          { class: "row" },
          button("event", rewiring.number, { class: "link" }, key("change", `Rewired at ${when(rewiring)}`)),
        ),
      ),
      note("To compare two times, pin one and move to the other."),
      overview.notes.map(note),
    );
  }
  if (!changes) return fill($("changes"), note("No frame is kept from that early."));
  const [earlier, later] = [pinned, frame].sort((p, q) => p.sample - q.sample),
    waited = later.sample - event?.sample;
  return fill(
    $("changes"),
    html(
      "p",
      { id: "compared" },
      html("strong", { class: "block" }, `${count(changes.gained.length)} gained, ${count(changes.lost.length)} lost`),
      quiet(`from ${when(earlier)} to ${when(later)}`),
    ),
    isRewiring &&
      waited < SETTLING &&
      note("The learner has not settled since this change, so the lists may be partial."),
    Object.entries({ gained: "Gained", lost: "Lost", noise: "Only noise" }).map(([id, title]) =>
      html(
        "details",
        { id, "data-key": id, open: id === "noise" ? null : "" },
        html("summary", {}, `${title} (${count(changes[id].length)})`),
        changeRows(changes[id]),
      ),
    ),
  );
}

function drawNetwork(state) {
  const { overview, frame, pin, pinned, cursor, kind, event } = state,
    isMonitored = overview.sensitivity !== null;
  const changes = pin && frame && pinned && compare(...[pinned, frame].sort((p, q) => p.sample - q.sample));
  plots.map = drawMap($("map"), {
    sensors: overview.sensors,
    frame,
    changes,
    nameOf,
    chosen: state.sensor,
    marked: new Set(event && eventKind(event.type).isWide ? event.nodes : []),
    toneOf: (node) => standingOf(node, cursor).tone,
  });
  const facts = frame
    ? `${counted(frame.weights.length, kind === "graph" ? "edge" : "link")} at ${when(frame)}`
    : "None as yet";
  const bound =
    kind === "graph" ? `Each graph is proven within ${overview.error_bound.toExponential(1)} of the optimum` : null;
  fill(
    $("network-head"),
    html("h2", {}, "Network"),
    html(
      "span",
      { id: "kinds", class: "choice" },
      choice("kind", kind, [
        ["graph", "Graph"],
        ["links", "Links"],
      ]),
    ),
    html("span", { id: "network-facts", class: "quiet", title: bound }, facts),
    button(
      "pin",
      null,
      { id: "pin", class: "right", "aria-pressed": Boolean(pin), title: "Compare two times (C)" },
      pin ? `Pinned at ${when(pin)} ×` : "Pin this time",
    ),
  );
  fill(
    $("map-keys"),
    isMonitored && [key("fault", "Faulty"), key("silent", "Silent")],
    overview.sensors.some(({ muted }) => muted) && key("muted", "Muted"),
    frame?.weights.some((weight) => weight < 0) && key("line mirrored", "Mirrored"),
    changes && [key("line gained", "Gained"), key("line lost", "Lost")],
  );
  drawChanges(state, changes);
}
