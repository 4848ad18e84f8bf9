// Binds the pointer and the keys to commands, and starts the page.

/** `change`, followed by an update. */
const andUpdate =
  (change) =>
  (...given) =>
    void (change(...given), update());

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
  const own = {
    ArrowDown: () => move(target.nextSibling),
    ArrowUp: () => move(target.previousSibling),
    Enter: () => target.click(),
  };
  return own[key] ?? KEYS[key];
}

document.addEventListener("keydown", (event) => {
  const action = hasSamples() && !(event.ctrlKey || event.metaKey || event.altKey) && keyAction(event);
  if (action) (event.preventDefault(), andUpdate(action)(event));
});

const frameNear = (x) =>
  nearest([...state.overview.frames.graph, state.overview], (at) => Math.abs(plots.timeline.axis.x(at) - x));
const scrub = ([x]) => (goTo(frameNear(x)), (state.event = null));
followPointer($("timeline"), {
  hover(point) {
    const { markAt, crowd } = plots.timeline,
      event = markAt(point),
      at = frameNear(point[0]),
      n = crowd[Math.round(point[0])];
    if (event) return [when(event), eventKind(event.type).name];
    const measures = state.overview.measures.map(({ name, points }) => [
      name,
      points.findLast(([s]) => s <= at.sample)?.[2],
    ]);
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
    const { axis, readingAt } = plots.chart,
      index = readingAt(x),
      place = Math.round(axis.at(x));
    const at = index === undefined ? { sample: place, time: axis.isDated ? place : null } : readingMoment(index);
    const isDuring = ({ start, end }) =>
      axis.value(start) <= axis.value(at) && !(end && axis.value(end) <= axis.value(at));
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
  drag: andUpdate(
    ([x, y], last) => lens.zoom > 1 && Object.assign(lens, { x: lens.x + x - last[0], y: lens.y + y - last[1] }),
  ),
});
$("map").onwheel = (event) => {
  if (isNarrow() && !event.ctrlKey) return; // there the page scrolls
  event.preventDefault();
  zoomLens(Math.exp(-event.deltaY / 300), [
    event.offsetX - $("map").clientWidth / 2,
    event.offsetY - $("map").clientHeight / 2,
  ]);
  update();
};
addEventListener("hashchange", () => location.reload());
addEventListener("scroll", () => showTip());
matchMedia("(prefers-color-scheme: dark)").onchange = () => update();

await update({ mustAsk: true });
const resizing = new ResizeObserver(() => update());
["chart", "map", "timeline"].forEach((id) => resizing.observe($(id)));
if (isLive) setInterval(() => update({ mustAsk: true, mustDraw: false }), POLL_MS);
