// What was gained and lost between two frames, and which of that is only noise.

const LEAD = 64; // samples by which a change may precede its event
const SETTLING = 300; // samples after which the learner has the new network
const SURE = 3, LIKELY = 0.5; // in standard deviations of a weight's noise

const strongestFirst = (p, q) => Math.abs(q.weight) - Math.abs(p.weight);

/** A frame's edges as {a, b, weight}, where the ends are names. */
function edgesOf(frame) {
  const { nodes, sources, targets, weights } = frame;
  return (frame.edges ??= weights.map((weight, i) => ({ a: nodes[sources[i]], b: nodes[targets[i]], weight })));
}

function byPair(frame) {
  const pair = ({ a, b }) => (a < b ? `${a.length} ${a}${b}` : `${b.length} ${b}${a}`);
  return (frame.byPair ??= new Map(edgesOf(frame).map((edge) => [pair(edge), edge])));
}

/**
 * The edges that both frames have show how far a weight moves by chance. A sensor has changed if it gains or
 * loses an edge that is surely more than that from being too weak to find. Its weaker gains and losses are
 * then believed too, and all the rest is noise.
 */
function compare(earlier, later) {
  const [before, after] = [earlier, later].map(byPair);
  const kept = [...after].filter(([pair]) => before.has(pair)).map(([pair, edge]) => [before.get(pair).weight, edge.weight]);
  const noise = kept.length ? 1.48 * quantile(kept.map(([old, now]) => Math.abs(now - old)), 0.5) : 0;
  const missing = (from, other, sign) => {
    const faintest = other.size ? quantile([...other.values()].map(({ weight }) => Math.abs(weight)), 0.02) : 0;
    const margin = ({ weight }) => (kept.length ? (Math.abs(weight) - faintest) / noise : Infinity);
    return [...from].filter(([pair]) => !other.has(pair)).map(([, edge]) => ({ ...edge, sign, margin: margin(edge) }));
  };
  const all = [...missing(after, before, "gained"), ...missing(before, after, "lost")];
  const changed = new Set(all.filter(({ margin }) => margin > SURE).flatMap(({ a, b }) => [a, b]));
  const verdict = ({ a, b, sign, margin }) => (margin > LIKELY && (changed.has(a) || changed.has(b)) ? sign : "noise");
  const groups = Object.groupBy(all.sort(strongestFirst), verdict);
  return { gained: [], lost: [], noise: [], ...groups };
}

/** The frames on either side of a rewiring. There is none after it while the learner is still settling. */
function framesAround(event, frames, events) {
  const changes = events.filter(({ type }) => type === "topology_change");
  const next = changes.find(({ sample }) => sample > event.sample + LEAD)?.sample ?? Infinity;
  const settled = frames.find(({ sample }) => sample >= event.sample + SETTLING);
  const lastBeforeNext = frames.findLast(({ sample }) => sample > event.sample && sample < next);
  return {
    before: frames.findLast(({ sample }) => sample <= event.sample - LEAD) ?? frames[0],
    after: (settled ?? frames.at(-1))?.sample >= next ? lastBeforeNext ?? settled : settled,
  };
}
