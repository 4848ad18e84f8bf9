// Numbers, times and events as an operator would say them. A moment is {sample, time}, and times are UTC.

const EVENTS = {
  sensor_fault: { name: "Faulty", tone: "fault" },
  sensor_silent: { name: "Silent", tone: "silent" },
  sensor_recovered: { name: "Recovered", tone: "fine" },
  sensor_accepted: { name: "Accepted", tone: "fine" },
  network_anomaly: { name: "Network unusual", tone: "change", isWide: true },
  network_recovered: { name: "Network recovered", tone: "fine", isWide: true },
  topology_change: { name: "Rewired", tone: "change", isWide: true },
  stream_silent: { name: "Stream silent", tone: "silent", isWide: true },
};
const eventKind = (type) => EVENTS[type] ?? { name: type, tone: "usual" };

const WHOLE = new Intl.NumberFormat("en-US");
const count = (number) => WHOLE.format(number);
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const significant = (number, digits) => String(Number(number.toPrecision(digits)));
const moment = ([sample, time]) => ({ sample, time });

// Small numbers are taken to count from the start of a run, not from 1970.
const isDate = (time) => time !== null && time >= 1e8 && time < 3.25e10;
const isoTime = (time) => new Date(Math.round(time * 1000)).toISOString();
const date = (time) =>
  isoTime(time)
    .replace("T", " ")
    .replace(/(:00)?\.000Z$|Z$/, "");
const when = (at) => (isDate(at.time) ? date(at.time) : `sample ${count(at.sample)}`);

function duration(seconds) {
  const units = [
    ["d", 86400],
    ["h", 3600],
    ["min", 60],
    ["s", 1],
  ];
  if (seconds < 59.5) return `${significant(seconds, 2)} s`;
  const whole = Math.round(seconds),
    index = units.findIndex(([, size]) => whole >= size);
  const [[large, largeSize], [small, smallSize]] = units.slice(index);
  const rest = Math.floor((whole % largeSize) / smallSize);
  return `${count(Math.floor(whole / largeSize))} ${large}${rest ? ` ${rest} ${small}` : ""}`;
}

function span(from, to) {
  const isDated = isDate(from.time) && isDate(to.time) && to.time >= from.time;
  return isDated ? duration(to.time - from.time) : counted(to.sample - from.sample, "sample");
}

function listed(names, total = names.length, most = 3) {
  const shown = names.slice(0, most).join(", ");
  return total > most ? `${shown} and ${count(total - most)} more` : shown;
}

/** What an event's or an alarm's details say, in a line. */
function particulars({ type, details }, nameOf) {
  const { alarm, score, kind, observed, expected, disagree, samples, seconds, reason, replaces, ...rest } = details;
  // Enough digits to tell a reading from what was expected.
  const digits = Math.min(15, Math.max(3, 2 + Math.ceil(Math.log10(Math.abs(observed / (observed - expected)))) || 3));
  const reading = (verb, value) => typeof value === "number" && `${verb} ${significant(value, digits)}`;
  return [
    kind,
    reason,
    [reading("read", observed), reading("expected", expected)].filter(Boolean).join(", "),
    disagree?.length && `disagrees with ${listed(disagree.map(nameOf), disagree.length, 2)}`,
    samples && `${type === "sensor_silent" ? "no reading for" : "after"} ${counted(samples, "sample")}`,
    seconds && `for ${duration(seconds)}`,
    ...Object.entries(rest)
      .filter(([, value]) => value !== null)
      .map(
        ([key, value]) =>
          `${key.replaceAll("_", " ")} ${typeof value === "number" && value % 1 ? significant(value, 3) : value}`,
      ),
  ]
    .filter(Boolean)
    .join(" · ");
}

/** Rows as CSV. Text that a spreadsheet would run as a formula gets an apostrophe in front. */
function csv(rows) {
  const quoted = (text) => `"${(/^\s*[=+\-@]/.test(text) ? `'${text}` : text).replaceAll('"', '""')}"`;
  return rows
    .map((row) => `${row.map((cell) => (typeof cell === "string" ? quoted(cell) : (cell ?? "")))}\r\n`)
    .join("");
}
