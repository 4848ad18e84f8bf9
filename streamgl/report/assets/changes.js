// What was gained and lost between two frames, and which of that is only noise.

const LEAD = 64; // samples by which a change may precede its event
const SETTLING = 300; // samples after which the learner has the new network
const SURE = 3,
  LIKELY = 0.5; // in standard deviations of a weight's noise

const strongestFirst = (p, q) => Math.abs(q.weight) - Math.abs(p.weight);

/** A frame's edges as {a, b, weight}, where the ends are names. */
function edgesOf(frame) {
  const { nodes, sources, targets, weights } = frame;
  return (frame.edges ??= weights.map((weight, i) => ({ a: nodes[sources[i]], b: nodes[targets[i]], weight })));
}

const edgesAt = (frame, node) => (frame ? edgesOf(frame).filter(({ a, b }) => a === node || b === node) : []);

function byPair(frame) {
  const pair = ({ a, b }) => (a < b ? `${a.length} ${a}${b}` : `${b.length} ${b}${a}`);
  return (frame.byPair ??= new Map(edgesOf(frame).map((edge) => [pair(edge), edge])));
}

/** The sensors that have most of their strength in `frame` on `some` of its edges. */
function mostlyOn(some, frame) {
  const balance = new Map();
  for (const [edges, factor] of [
    [edgesOf(frame), -1],
    [some, 2],
  ]) {
    for (const { a, b, weight } of edges)
      for (const end of [a, b]) balance.set(end, (balance.get(end) ?? 0) + factor * Math.abs(weight));
  }
  return new Set([...balance].filter(([, sum]) => sum > 0).map(([node]) => node));
}

/**
 * The edges that both frames have show how far a weight moves by chance. A sensor has changed if it has traded
 * most of its strength, or gains or loses an edge that chance could not have made too weak to find. Its lesser
 * gains and losses are then believed too, and all the rest is noise.
 */
function compare(earlier, later) {
  if (later.compared?.since === earlier.sample) return later.compared.changes;
  const [before, after] = [earlier, later].map(byPair);
  const moves = [...after]
    .filter(([pair]) => before.has(pair))
    .map(([pair, edge]) => Math.abs(edge.weight - before.get(pair).weight));
  const noise = 1.48 * (quantile(moves, 0.5) ?? 0);
  const missing = (from, other, sign) => {
    const faintest = moves.length
      ? quantile(
          [...other.values()].map(({ weight }) => Math.abs(weight)),
          0.02,
        )
      : 0;
    return [...from]
      .filter(([pair]) => !other.has(pair))
      .map(([, edge]) => ({ ...edge, sign, isSure: Math.abs(edge.weight) > faintest + SURE * noise }));
  };
  const [gained, lost] = [missing(after, before, "gained"), missing(before, after, "lost")],
    all = [...gained, ...lost];
  const traded = mostlyOn(gained, later).intersection(mostlyOn(lost, earlier));
  const changed = traded.union(new Set(all.filter(({ isSure }) => isSure).flatMap(({ a, b }) => [a, b])));
  const isBelieved = ({ a, b, weight }) => Math.abs(weight) > LIKELY * noise && (changed.has(a) || changed.has(b));
  const groups = Object.groupBy(all.sort(strongestFirst), (edge) => (isBelieved(edge) ? edge.sign : "noise"));
  later.compared = { since: earlier.sample, changes: { gained: [], lost: [], noise: [], ...groups } };
  return later.compared.changes;
}

/** The frames on either side of a rewiring. There is none after it while the learner is still settling. */
function framesAround(event, frames, events) {
  const changes = events.filter(({ type }) => type === "topology_change");
  const next = changes.find(({ sample }) => sample > event.sample + LEAD)?.sample ?? Infinity;
  const settled = frames.find(({ sample }) => sample >= event.sample + SETTLING);
  const lastBeforeNext = frames.findLast(({ sample }) => sample > event.sample && sample < next);
  return {
    before: frames.findLast(({ sample }) => sample <= event.sample - LEAD) ?? frames[0],
    after: (settled ?? frames.at(-1))?.sample >= next ? (lastBeforeNext ?? settled) : settled,
  };
}
