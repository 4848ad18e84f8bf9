// The network on a canvas, which stays quick with tens of thousands of edges.

const MOST_NAMED = 60;
const lens = { zoom: 1, x: 0, y: 0 }; // the shift is in pixels from the middle

/** Zoom by `factor` about a point given from the middle of the map. */
function zoomLens(factor, [x, y] = [0, 0]) {
  const zoom = clamp(lens.zoom * factor, 1, 1024),
    grown = zoom / lens.zoom;
  Object.assign(
    lens,
    zoom === 1 ? { zoom, x: 0, y: 0 } : { zoom, x: x + (lens.x - x) * grown, y: y + (lens.y - y) * grown },
  );
}

function projection(sensors, width, height) {
  const [[left, right], [bottom, top]] = [0, 1].map((axis) => extent(sensors.map(({ position }) => position[axis])));
  const fit = Math.min((width - 44) / (right - left), (height - 32) / (top - bottom));
  const scale = lens.zoom * (Number.isFinite(fit) ? fit : 1);
  return ([x, y]) => [
    width / 2 + lens.x + (x - (left + right) / 2) * scale,
    height / 2 + lens.y - (y - (bottom + top) / 2) * scale,
  ];
}

/** Draws the map, and gives a function from a point to the sensor that shows there. */
function drawMap(plot, { sensors, frame, changes, chosen, marked, toneOf, nameOf }) {
  const canvas = plot.firstChild,
    width = plot.clientWidth,
    height = plot.clientHeight,
    pen = canvas.getContext("2d");
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  pen.scale(devicePixelRatio, devicePixelRatio);
  const style = getComputedStyle(plot),
    colour = (name) => style.getPropertyValue(`--${name}`);
  const project = projection(sensors, width, height);
  const points = new Map(sensors.map(({ node, position }) => [node, project(position)]));
  const radius = clamp((0.1 * Math.min(width, height) * Math.sqrt(lens.zoom)) / Math.sqrt(sensors.length), 1.2, 5);
  const edges = frame ? edgesOf(frame).filter(({ a, b }) => points.has(a) && points.has(b)) : [];

  function stroke(some, tone, lineWidth, globalAlpha, dash = []) {
    Object.assign(pen, { strokeStyle: colour(tone), lineWidth, globalAlpha }).setLineDash(dash);
    for (const { a, b } of some) {
      // one path for them all takes far longer to fill in
      if (!points.has(a) || !points.has(b)) continue;
      pen.beginPath();
      pen.moveTo(...points.get(a));
      pen.lineTo(...points.get(b));
      pen.stroke();
    }
  }

  const strong = quantile(
      edges.map(({ weight }) => Math.abs(weight)),
      0.95,
    ),
    thickness = Math.min(1, radius / 4);
  const grade = ({ weight }) => Math.ceil(4 * Math.min(1, Math.abs(weight) / strong)) * Math.sign(weight);
  for (const [level, some] of Map.groupBy(edges, grade)) {
    const share = Math.abs(level) / 4,
      faded = changes ? 0.45 : 1;
    stroke(some, level < 0 ? "mirrored" : "edge", thickness * (0.6 + 1.2 * share), faded * (0.25 + 0.6 * share));
  }
  const own = edgesAt(frame, chosen);
  if (changes) {
    stroke(changes.lost, "lost", 1.3 * thickness, 0.8, [4, 3]);
    stroke(changes.gained, "gained", 1.5 * thickness, 0.9);
  } else {
    for (const edge of own)
      stroke([edge], edge.weight < 0 ? "mirrored" : "accent", 0.7 + 0.6 * Math.abs(grade(edge)), 1);
  }

  // Sensors in alarm are larger and drawn last, and a click goes to whichever is on top.
  const joined = new Set(frame?.nodes ?? points.keys());
  const dots = sensors
    .map(({ node }) => ({ node, tone: toneOf(node), point: points.get(node) }))
    .map((dot) => ({ ...dot, layer: Math.max(0, ["", "silent", "fault"].indexOf(dot.tone)) }))
    .filter(({ node, layer }) => layer || joined.has(node) || node === chosen)
    .map((dot) => ({ ...dot, size: dot.layer ? Math.max(4, radius + 2) : radius }))
    .sort((p, q) => p.layer - q.layer);
  const colours = { usual: colour("dot"), muted: colour("card"), fault: colour("fault"), silent: colour("silent") };
  const [card, ring] = [colour("card"), colour("change")];
  Object.assign(pen, { globalAlpha: 1, lineWidth: 1.2 }).setLineDash([]);
  for (const {
    node,
    tone,
    size,
    layer,
    point: [x, y],
  } of dots) {
    Object.assign(pen, { fillStyle: colours[tone], strokeStyle: tone === "muted" ? colours.usual : card }).beginPath();
    if (tone === "silent") pen.rect(x - 0.9 * size, y - 0.9 * size, 1.8 * size, 1.8 * size);
    else pen.arc(x, y, size, 0, 2 * Math.PI);
    pen.fill();
    if (layer || radius > 3 || tone === "muted") pen.stroke();
    if (!marked.has(node)) continue;
    Object.assign(pen, { strokeStyle: ring }).beginPath();
    pen.arc(x, y, size + 3, 0, 2 * Math.PI);
    pen.stroke();
  }

  const inView = dots.filter(({ point: [x, y] }) => x > 0 && x < width && y > 0 && y < height);
  const neighbours = new Set(changes ? [] : own.flatMap(({ a, b }) => [a, b]));
  const urgency = ({ node, layer }) => (node === chosen ? 3 : layer ? 2 : neighbours.has(node) ? 1 : 0);
  const named = inView
    .filter((dot) => inView.length <= MOST_NAMED || urgency(dot) > 1)
    .sort((p, q) => urgency(q) - urgency(p));
  const taken = inView.length <= MOST_NAMED ? inView.map(({ point: [x, y] }) => [x - 3, y + 3, 6, 6]) : [];
  Object.assign(pen, { font: `11px ${style.fontFamily}`, lineWidth: 3, lineJoin: "round", strokeStyle: card });
  for (const dot of named.slice(0, MOST_NAMED)) {
    const text = nameOf(dot.node).slice(0, 40),
      length = pen.measureText(text).width,
      [x, y] = dot.point;
    const off = dot.node === chosen ? 14 : dot.size + 3;
    const isFree = ([left, base]) =>
      left > 0 &&
      left + length < width &&
      base > 10 &&
      taken.every(([l, b, w, h]) => left > l + w || l > left + length || base - 10 > b || b - h > base);
    const place = [
      [x + off, y + 4],
      [x - off - length, y + 4],
      [x - length / 2, y - off],
    ].find(isFree);
    if (!place) continue;
    taken.push([...place, length, 11]);
    pen.fillStyle = colour(urgency(dot) ? "ink" : "quiet");
    pen.strokeText(text, ...place);
    pen.fillText(text, ...place);
  }

  const [left, top] = points.get(chosen) ?? [];
  $("ring").hidden = left === undefined;
  Object.assign($("ring").style, { left: `${left}px`, top: `${top}px` });
  plot.classList.toggle("zoomed", lens.zoom > 1);
  return ([x, y]) => {
    const distance = ({ point }) => Math.hypot(point[0] - x, point[1] - y);
    const near = inView.filter((dot) => distance(dot) < 16),
      under = near.filter((dot) => distance(dot) <= dot.size);
    const onTop = under.filter(({ layer }) => layer === under.at(-1).layer);
    return near.length ? nearest(under.length ? onTop : near, distance).node : undefined;
  };
}
