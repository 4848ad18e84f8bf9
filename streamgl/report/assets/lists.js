// What needs attention: the standing alarms, the sensors in order of their time in alarm, and the events.

const NATURALLY = new Intl.Collator("en", { numeric: true });
const timeInAlarm = (p, q) => q.samples_in_alarm - p.samples_in_alarm;
const ORDERS = {
  // each with what is most worth seeing first
  name: (p, q) => NATURALLY.compare(p.label ?? p.node, q.label ?? q.node),
  time: (p, q) => q.seconds_in_alarm - p.seconds_in_alarm || timeInAlarm(p, q) || !p.alarm - !q.alarm,
  alarms: (p, q) => q.alarms - p.alarms || timeInAlarm(p, q),
  score: (p, q) => q.score - p.score,
};
const FILTERS = {
  sensors: {
    all: ["All", () => true],
    standing: ["In alarm", (sensor) => sensor.alarm],
    ever: ["Have had alarms", (sensor) => sensor.alarms],
    muted: ["Muted", (sensor) => sensor.muted],
  },
  events: {
    all: ["All", () => true],
    faults: ["Faults", ({ type }) => type === "sensor_fault"],
    silences: ["Silences", ({ type }) => type.endsWith("silent")],
    network: ["Whole network", ({ type }) => eventKind(type).isWide],
  },
};

const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
const pageSize = () => (isNarrow() ? 8 : 100);
const moreButton = (command, shown, total) =>
  total > shown && button(command, null, { class: "link quiet" }, `Show more (${count(total - shown)})`);

/** The sensors in whose name or label each word of the search is found. */
function matching({ overview, query }) {
  const words = folded(query).split(/\s+/).filter(Boolean);
  const isFound = (sensor) =>
    words.every((word) => (sensor.text ??= folded(`${sensor.node} ${sensor.label ?? ""}`)).includes(word));
  return overview.sensors.filter(isFound);
}

/** The rows of the open tab, searched, filtered and sorted. */
function listedRows(state) {
  const [, isWanted] = FILTERS[state.tab][state.filter],
    sensors = matching(state);
  if (state.tab === "events") {
    const names = new Set(sensors.map(({ node }) => node));
    const isFound = (event) => !state.query.trim() || event.nodes.some((node) => names.has(node));
    return state.history.events.filter((event) => isWanted(event) && isFound(event)).reverse();
  }
  const query = folded(state.query.trim()),
    order = ORDERS[state.order],
    sign = state.isReversed ? -1 : 1;
  const isExact = ({ node, label }) => query !== "" && [node, label ?? ""].map(folded).includes(query);
  const exact = new Set(sensors.filter(isExact));
  return sensors.filter(isWanted).sort((p, q) => exact.has(q) - exact.has(p) || sign * order(p, q));
}

/** Those that nobody has acknowledged first, and then the longest standing. */
const standingAlarms = ({ alarms }) =>
  alarms.toSorted((p, q) => p.acknowledged - q.acknowledged || p.sample - q.sample);

function drawAlarms(state) {
  const { overview } = state,
    alarms = standingAlarms(overview),
    isMonitored = overview.sensitivity !== null;
  const shown = state.alarmPages * (isNarrow() ? 4 : 50);
  fill(
    $("verdict"),
    !isMonitored ? "Not monitored" : alarms.length ? `${counted(alarms.length, "alarm")} standing` : "No alarm stands",
  );
  $("sensitivity").hidden = !isLive || !isMonitored;
  if (!state.isActing) $("sensitivity").value = overview.sensitivity;
  const cards = alarms.slice(0, shown).map((alarm) => {
    const { name, tone, isWide } = eventKind(alarm.type),
      who = listed(alarm.nodes.slice(0, 3).map(nameOf), alarm.nodes.length);
    const brief = { ...alarm, details: { ...alarm.details, disagree: null } }; // its event has the rest
    const more = [isWide && who && `most at ${who}`, alarm.type !== "sensor_silent" && particulars(brief, nameOf)];
    return html(
      "div",
      { class: `alarm ${tone} ${alarm.acknowledged ? "acknowledged" : ""}`, "data-key": alarm.id },
      button(
        "alarm",
        alarm.id,
        { class: "plain", title: `Alarm ${alarm.id}, since ${when(alarm)}` },
        !isWide && html("strong", {}, who, " "),
        html("span", { class: "what" }, isWide ? name : name.toLowerCase(), ` for ${span(alarm, overview)}`),
        html("span", { class: "quiet block" }, more.filter(Boolean).join(" · ")),
      ),
      isLive && !alarm.acknowledged && button("acknowledge", alarm.id, {}, "Acknowledge"),
      isLive && alarm.acknowledged && isWide && button("acceptNetwork", null, {}, "Accept as normal"),
      alarm.acknowledged && !(isLive && isWide) && quiet("Acknowledged"),
    );
  });
  const advice =
    !isMonitored &&
    html("p", { class: "quiet" }, "Nothing judged these sensors. A run with a monitor names the faulty ones.");
  fill($("alarms"), advice, cards, moreButton("moreAlarms", shown, alarms.length));
}

function sensorTable(state, sensors) {
  const isMonitored = state.overview.sensitivity !== null,
    isDated = isDate(state.overview.time);
  const columns = [
    ["name", "Sensor"],
    ["time", "In alarm"],
    ["alarms", "Alarms"],
    ["score", "Score"],
  ];
  const heads = columns.slice(0, isMonitored ? 4 : 1).map(([order, text]) => {
    const direction = (order === "name") === state.isReversed ? "descending" : "ascending";
    const title = { time: isDated ? "Time in alarm" : "Samples in alarm", score: "The latest; about 1 when healthy" }[
      order
    ];
    return html(
      "th",
      { "aria-sort": order === state.order ? direction : null },
      button("sort", order, { class: "plain", title }, text),
    );
  });
  const stop = sensors.find(({ node }) => node === state.sensor) ?? sensors[0]; // the list's one stop for Tab
  const rows = sensors.map((sensor) => {
    const { node, label, alarms } = sensor,
      { tone, name } = standingOf(node, null);
    const time = isDated ? duration(sensor.seconds_in_alarm) : count(sensor.samples_in_alarm);
    return html(
      "tr",
      {
        "data-do": "sensor",
        "data-on": node,
        tabindex: sensor === stop ? 0 : -1,
        "aria-current": node === state.sensor,
      },
      html("td", { title: `${node}: ${name}` }, key(tone, label ?? node), label && state.query && quiet(` ${node}`)),
      isMonitored &&
        [
          alarms ? time : quiet("–"),
          alarms ? count(alarms) : quiet("–"),
          sensor.score ? sensor.score.toFixed(1) : quiet("–"),
        ].map((cell) => html("td", {}, cell)),
    );
  });
  return html("table", {}, html("thead", {}, html("tr", {}, heads)), html("tbody", {}, rows));
}

function eventRows(state, events) {
  const stop = events.find(({ number }) => number === state.event?.number) ?? events[0];
  return html(
    "div",
    {},
    events.map((event) => {
      const { name, tone } = eventKind(event.type),
        isChosen = event.number === state.event?.number;
      return button(
        "event",
        event.number,
        { class: "event", tabindex: event === stop ? 0 : -1, "aria-current": isChosen },
        html(
          "span",
          { class: "row" },
          html("span", {}, key(tone, name), " ", html("strong", {}, listed(event.nodes.map(nameOf), event.n_nodes, 2))),
          quiet(when(event)),
        ),
        html("span", { class: "quiet block" }, particulars(event, nameOf)),
      );
    }),
  );
}

function drawList(state) {
  const rows = listedRows(state),
    shown = rows.slice(0, state.pages * pageSize()),
    isEvents = state.tab === "events";
  const { events, counts } = state.history,
    total = Object.values(counts).reduce((sum, next) => sum + next, 0);
  fill(
    $("tabs"),
    choice("tab", state.tab, [
      ["sensors", "Sensors"],
      ["events", `Events ${count(total)}`],
    ]),
  );
  fill(
    $("filter"),
    Object.entries(FILTERS[state.tab]).map(([value, [text]]) => html("option", { value }, text)),
  );
  Object.assign($("filter"), { value: state.filter, hidden: state.overview.sensitivity === null });
  const nothing = state.query.trim() ? `No match for “${state.query.trim()}”.` : "None.";
  fill(
    $("list"),
    rows.length ? (isEvents ? eventRows : sensorTable)(state, shown) : html("p", { class: "quiet" }, nothing),
    moreButton("more", shown.length, rows.length),
    isEvents &&
      total > events.length &&
      html("p", { class: "quiet" }, `Only the latest ${count(events.length)} are kept.`),
  );
}

function exportList(state) {
  const columns =
    state.tab === "events"
      ? ["sample", "time", "type", "nodes", "details"]
      : ["node", "label", "alarm", "muted", "alarms", "samples_in_alarm", "seconds_in_alarm", "score"];
  const flattened = (event) => ({
    ...event,
    time: isDate(event.time) ? isoTime(event.time) : event.time,
    nodes: listed(event.nodes, event.n_nodes, event.nodes.length),
    details: particulars(event, nameOf),
  });
  const rows = listedRows(state).map((row) => (state.tab === "events" ? flattened(row) : row));
  // Without the mark in front, Excel does not read the file as UTF-8.
  const file = new Blob(["\ufeff", csv([columns, ...rows.map((row) => columns.map((column) => row[column]))])], {
    type: "text/csv",
  });
  const link = html("a", { href: URL.createObjectURL(file), download: `${state.tab}.csv` });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
