"use strict";

const TAU = 2 * Math.PI;
const TIMELINE_S = 15;
const TRAIL_S = 6;
const PAUSE_S = 0.3; // a longer gap breaks a line
const LISTED = 4;
const SILENCE_MS = 5000; // a stream this quiet is opened again
const INK = { grid: "#27325480", edge: "#3a4775", soft: "#939fc0", text: "#e9edf8", dark: "#0a0e1a", bad: "#ff6b78" };
const HEAT = [124, 139, 255];
const still = matchMedia("(prefers-reduced-motion: reduce)");

const $ = (id) => document.getElementById(id);
const clamp = (value) => Math.min(1, Math.max(0, value));
const turn = (from, to) => ((((to - from) % 360) + 540) % 360) - 180;
const heatColour = (alpha) => `rgba(${HEAT}, ${alpha})`;
const radians = (degrees) => (degrees * TAU) / 360;

let setting; // the array or the room
let view; // what draws it
let run; // all that has been heard since the stream opened

// ---- The stream

let stream, watchdog;

function connect() {
  stream?.close();
  stream = new EventSource("view");
  stream.addEventListener("setting", (event) => begin(JSON.parse(event.data)));
  stream.onmessage = (event) => receive(JSON.parse(event.data));
  // A browser gives up after an error status, and never notices a device that lost its power.
  stream.onerror = () => {
    stream.close();
    showState("Reconnecting");
    reconnectIn(1000);
  };
  reconnectIn(SILENCE_MS);
}

function reconnectIn(ms) {
  clearTimeout(watchdog);
  watchdog = setTimeout(() => {
    showState("Reconnecting");
    connect();
  }, ms);
}

function begin(described) {
  setting = described;
  view = setting.kind === "room" ? floorPlan() : compass();
  forget();
  $("name").textContent = setting.name;
  $("source").textContent = setting.source;
  $("legend").textContent = view.legend;
  $("channels").replaceChildren(...setting.channels.map((channel) => row("channel", channel)));
  showState("Waiting for audio");
}

function forget() {
  run = { t: 0, shownT: 0, talkers: new Map(), maps: [], heat: new Float32Array(view.cells), usable: [] };
  $("talkers").replaceChildren();
  showTalkers([]);
}

function receive(message) {
  reconnectIn(SILENCE_MS);
  if (message.frame) takeFrame(message.frame, Uint8Array.from(atob(message.map), (char) => char.charCodeAt(0)));
  if (message.levels_db) showInput(message);
  showState(message.frame ? "Live" : "Waiting for the sound card");
}

function takeFrame(frame, cells) {
  if (frame.t < run.t) forget();
  run.t = frame.t;
  run.maps.push({ t: frame.t, cells });
  for (const talker of run.talkers.values()) talker.speaking = false;
  for (const heard of frame.talkers) {
    const place = view.place(heard);
    if (!run.talkers.has(heard.id)) {
      run.talkers.set(heard.id, { id: heard.id, colour: freeColour(heard.id), shown: place, glow: 0, trail: [] });
    }
    const talker = Object.assign(run.talkers.get(heard.id), { place, confidence: heard.confidence, speaking: true });
    talker.trail.push({ t: frame.t, place });
  }
  const recent = (point) => point.t > frame.t - TIMELINE_S;
  run.maps = run.maps.filter(recent);
  for (const talker of run.talkers.values()) {
    talker.trail = talker.trail.filter(recent);
    if (!talker.trail.length) run.talkers.delete(talker.id);
  }
  showTalkers(listed());
  showFindings(frame.health ?? []);
  $("clock").textContent = `${Math.floor(frame.t / 60)}:${String(Math.floor(frame.t % 60)).padStart(2, "0")}`;
}

/** The id's own colour, unless somebody on the page already has it. */
function freeColour(id) {
  const taken = [...run.talkers.values()].map((talker) => talker.colour);
  const own = setting.colours[(id - 1) % setting.colours.length];
  return [own, ...setting.colours].find((colour) => !taken.includes(colour)) ?? own;
}

const silentS = (talker) => run.t - talker.trail.at(-1).t;

function listed() {
  const latest = [...run.talkers.values()].sort((a, b) => silentS(a) - silentS(b));
  return latest.slice(0, LISTED).sort((a, b) => a.id - b.id);
}

// ---- The panels. Text from the device only ever goes into textContent.

function row(template, label) {
  const item = $(template).content.firstElementChild.cloneNode(true);
  item.querySelector("b").textContent = label;
  return item;
}

function fill(parent, share) {
  parent.querySelector("i").style.width = `${100 * clamp(share)}%`;
}

function showState(text) {
  if ($("state").textContent !== text) $("state").textContent = text;
  document.body.classList.toggle("live", text === "Live");
  if (text === "Live" || !run) return;
  for (const talker of run.talkers.values()) talker.speaking = false;
  showTalkers(listed());
}

function showFindings(findings) {
  if ($("findings").textContent === findings.join("")) return;
  $("findings").replaceChildren(
    ...findings.map((textContent) => Object.assign(document.createElement("li"), { textContent })),
  );
}

function showTalkers(talkers) {
  const items = talkers.map((talker) => {
    const item = (talker.item ??= row("talker", talker.id));
    item.style.setProperty("--tone", talker.colour);
    item.classList.toggle("silent", !talker.speaking);
    item.querySelector("strong").textContent = view.label(talker.place);
    item.querySelector("span").textContent = talker.speaking ? `${Math.round(100 * talker.confidence)}%` : "silent";
    fill(item, talker.speaking ? talker.confidence : 0);
    return item;
  });
  const shown = $("talkers").children;
  if (items.length !== shown.length || items.some((item, index) => item !== shown[index])) {
    $("talkers").replaceChildren(...items);
  }
  $("nobody").hidden = talkers.length > 0;
  $("count").textContent = `${talkers.filter((talker) => talker.speaking).length} speaking`;
}

function showInput({ levels_db, usable, latency_ms, dropped_s }) {
  run.usable = usable;
  [...$("channels").children].forEach((item, mic) => {
    item.classList.toggle("bad", !usable[mic]);
    item.querySelector("span").textContent = usable[mic] ? `${levels_db[mic]} dB` : "left out";
    fill(item, 1 - levels_db[mic] / setting.quiet_db);
  });
  $("channels-note").textContent = `${usable.filter(Boolean).length} of ${usable.length} in use`;
  const shownMs = latency_ms ?? setting.planned_ms;
  $("latency").firstElementChild.textContent = `${Math.round(shownMs)} ms`;
  $("latency").lastElementChild.textContent = `of a ${setting.budget_ms} ms budget`;
  $("latency-note").textContent =
    latency_ms === null ? "planned" : dropped_s ? `${dropped_s} s of audio lost` : "measured";
  for (const id of ["latency", "latency-meter"]) $(id).classList.toggle("bad", shownMs > setting.budget_ms);
  fill($("latency-meter"), shownMs / setting.budget_ms);
}

// ---- Drawing, in CSS pixels

function prepare(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  const pixels = [width, height].map((size) => Math.round(size * devicePixelRatio));
  if (canvas.width !== pixels[0] || canvas.height !== pixels[1]) [canvas.width, canvas.height] = pixels;
  const pen = canvas.getContext("2d");
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, width, height);
  Object.assign(pen, { lineCap: "round", lineJoin: "round", textBaseline: "middle" });
  return [pen, width, height];
}

function trace(pen, points) {
  pen.beginPath();
  for (const point of points) pen.lineTo(...point);
}

function line(pen, points, colour, width = 1) {
  trace(pen, points);
  Object.assign(pen, { strokeStyle: colour, lineWidth: width }).stroke();
}

function disc(pen, at, radius, style) {
  pen.beginPath();
  pen.arc(...at, radius, 0, TAU);
  Object.assign(pen, { fillStyle: style }).fill();
}

function text(pen, words, at, colour = INK.soft, size = 12, align = "center", weight = 400) {
  const font = `${weight} ${size}px system-ui, "Liberation Sans", sans-serif`;
  Object.assign(pen, { fillStyle: colour, font, textAlign: align }).fillText(words, ...at);
}

function fade(pen, at, inner, outer, from, to) {
  const gradient = pen.createRadialGradient(...at, inner, ...at, outer);
  gradient.addColorStop(0, from);
  gradient.addColorStop(1, to);
  return gradient;
}

function drawMic(pen, at, mic, radius) {
  disc(pen, at, radius, run.usable[mic] === 0 ? INK.bad : "#c5cdea");
  if (radius >= 6) text(pen, setting.channels[mic], [at[0], at[1] + 0.5], INK.dark, 1.3 * radius, "center", 700);
}

/** Calls `draw` with each pair of neighbouring points in a talker's last `seconds`. */
function eachStretch(talker, seconds, draw) {
  talker.trail.forEach((point, index) => {
    if (point.t < run.shownT - seconds) return;
    const before = talker.trail[index - 1];
    draw(before && point.t - before.t < PAUSE_S ? before : point, point);
  });
}

/** `locate(place, age)` gives a point on the canvas; age runs from 0 to 1 along a trail. */
function drawTalkers(pen, locate, radius) {
  const age = (point) => clamp((run.shownT - point.t) / TRAIL_S);
  for (const talker of run.talkers.values()) {
    eachStretch(talker, TRAIL_S, (...ends) => {
      const left = 1 - age(ends[1]);
      pen.globalAlpha = 0.9 * left;
      line(pen, ends.map((point) => locate(point.place, age(point))), talker.colour, 1.5 + 0.25 * radius * left);
    });
  }
  for (const talker of [...run.talkers.values()].sort((a, b) => a.glow - b.glow)) {
    const at = locate(talker.shown, 0);
    const presence = clamp(1 - silentS(talker) / TRAIL_S);
    pen.globalAlpha = talker.glow;
    disc(pen, at, 3 * radius, fade(pen, at, radius, 3 * radius, `${talker.colour}66`, `${talker.colour}00`));
    pen.globalAlpha = clamp(3 * presence);
    disc(pen, at, radius + 2, INK.dark);
    pen.globalAlpha = presence * (0.6 + 0.4 * talker.glow);
    disc(pen, at, radius, talker.colour);
    const size = radius * (talker.id < 100 ? 1.1 : 0.75);
    text(pen, talker.id, [at[0], at[1] + 1], INK.dark, size, "center", 700);
  }
  pen.globalAlpha = 1;
}

/** Paints `score(column, row)`, from 0 to 1 with row 0 at the bottom, smoothly into a rectangle. */
const heatCanvas = document.createElement("canvas");
function drawHeat(pen, columns, rows, score, box) {
  const image = new ImageData(columns, rows);
  for (let row = 0, at = 0; row < rows; row++) {
    for (let column = 0; column < columns; column++, at += 4) {
      image.data.set(HEAT, at);
      image.data[at + 3] = 255 * score(column, rows - 1 - row);
    }
  }
  Object.assign(heatCanvas, { width: columns, height: rows }).getContext("2d").putImageData(image, 0, 0);
  pen.imageSmoothingQuality = "high";
  pen.drawImage(heatCanvas, ...box);
}

/** Directions. A place is an azimuth in degrees. */
function compass() {
  const { cells, start_deg: start, half } = setting.space;
  const span = half ? 180 : 360;
  const along = (azimuth) => (half ? 90 + turn(start + 90, azimuth) : azimuth) / span;
  const mean = (axis) => setting.mics_m.reduce((sum, mic) => sum + mic[axis], 0) / setting.mics_m.length;
  const mics = setting.mics_m.map(([x, y]) => [x - mean(0), y - mean(1)]);
  const reachM = Math.max(...mics.map((mic) => Math.hypot(...mic)));

  function draw(pen, width, height) {
    const middle = [width / 2, height / 2];
    const radius = Math.max(40, Math.min(width, height) / 2 - (width < 500 ? 34 : 42));
    const at = (azimuth, share, more = 0) => [
      middle[0] + (share * radius + more) * Math.cos(radians(azimuth)),
      middle[1] - (share * radius + more) * Math.sin(radians(azimuth)),
    ];
    const arc = (from, to, share) => Array.from({ length: 91 }, (_, i) => at(from + ((to - from) * i) / 90, share));
    const hub = 0.26;

    trace(pen, arc(start, start + span, 1));
    Object.assign(pen, { fillStyle: "#0b102199" }).fill();
    for (const share of [0.5, 0.75]) line(pen, arc(start, start + span, share), INK.grid);
    line(pen, arc(0, 360, 1), INK.grid);
    line(pen, arc(start, start + span, 1), INK.edge, 1.5);
    for (let azimuth = 0; azimuth < 360; azimuth += 5) {
      if (azimuth && Math.abs(along(azimuth) - 0.5) > 0.501) continue;
      const major = azimuth % 30 === 0;
      line(pen, [at(azimuth, 1), at(azimuth, 1, major ? 7 : 4)], INK.edge);
      if (major) line(pen, [at(azimuth, hub), at(azimuth, 1)], INK.grid);
      if (major && azimuth) text(pen, `${azimuth}°`, at(azimuth, 1, 21), INK.soft, width < 500 ? 10 : 12);
    }
    line(pen, [at(0, hub), at(0, 1)], "#e9edf855");
    trace(pen, [at(0, 1, 10), at(450 / radius, 1), at(-450 / radius, 1)].map(([x, y]) => [x - 2, y]));
    Object.assign(pen, { fillStyle: INK.text }).fill();
    text(pen, "0°", at(0, 1, 21), INK.text, 14, "center", 700);

    // The map is a lobe around the array, on a Catmull-Rom curve through the cells.
    const score = (cell) => run.heat[(cell + cells) % cells];
    const lobe = [];
    for (let i = 0; i <= (4 * cells * span) / 360; i++) {
      const [cell, u] = [i >> 2, (i & 3) / 4];
      const [a, b, c, d] = [-1, 0, 1, 2].map((offset) => score(cell + offset));
      const value = b + 0.5 * u * (c - a + u * (2 * a - 5 * b + 4 * c - d + u * (3 * (b - c) + d - a)));
      lobe.push(at(start + (i * 90) / cells, hub + 0.02 + 0.58 * Math.sqrt(clamp(value))));
    }
    line(pen, lobe, heatColour(0.8), 1.5);
    pen.fillStyle = fade(pen, middle, hub * radius, 0.9 * radius, heatColour(0.12), heatColour(0.55));
    pen.fill();

    for (const talker of run.talkers.values()) {
      pen.globalAlpha = talker.glow;
      trace(pen, [middle, ...arc(talker.shown - 9, talker.shown + 9, 1)]);
      pen.fillStyle = fade(pen, middle, hub * radius, radius, `${talker.colour}00`, `${talker.colour}40`);
      pen.fill();
      line(pen, arc(talker.shown - 9, talker.shown + 9, 1), talker.colour, 3);
    }
    pen.globalAlpha = 1;

    disc(pen, middle, hub * radius, "#182140");
    line(pen, arc(0, 360, hub), INK.edge);
    const scale = (0.72 * hub * radius) / reachM;
    const micRadius = Math.min(9, (hub * radius) / (mics.length > 8 ? 9 : 5.5));
    mics.forEach(([x, y], mic) => drawMic(pen, [middle[0] + scale * x, middle[1] - scale * y], mic, micRadius));
    // A trail sinks towards the middle as it ages, so that it shows for somebody who stands still.
    drawTalkers(pen, (azimuth, age) => at(azimuth, 0.88 - 0.5 * age), Math.max(11, 0.056 * radius));
  }

  function drawPast(pen, x, left, right, height) {
    const y = (share) => height - 7 - share * (height - 14);
    const rows = (cells * span) / 360 + 1;
    if (run.maps.length > 1) {
      const score = (column, row) => run.maps[column].cells[row % cells] / 400;
      const from = x(run.maps[0].t);
      drawHeat(pen, run.maps.length, rows, score, [from, y(1), x(run.t) - from, y(0) - y(1)]);
    }
    for (const share of [0, 0.5, 1]) {
      line(pen, [[left, y(share)], [right, y(share)]], INK.grid);
      const azimuth = Math.round(start + share * span);
      text(pen, `${azimuth < 0 ? azimuth + 360 : azimuth}°`, [left - 8, y(share)], INK.soft, 11, "right");
    }
    for (const talker of run.talkers.values()) {
      eachStretch(talker, TIMELINE_S, (before, point) => {
        const wraps = Math.abs(along(before.place) - along(point.place)) > 0.5;
        line(pen, [wraps ? point : before, point].map((end) => [x(end.t), y(along(end.place))]), talker.colour, 3);
      });
    }
  }

  return {
    cells,
    draw,
    drawPast,
    legend: half
      ? "From above. A line array mirrors what is behind."
      : "Seen from above. 0° is the array’s +x axis.",
    place: (talker) => talker.azimuth_deg,
    label: (azimuth) => `${Math.round(azimuth) % 360}°`,
    between: (from, to, share) => from + share * turn(from, to),
  };
}

/** A room. A place is [x, y] in metres. */
function floorPlan() {
  const { x_m, y_m, cell_m, columns, rows } = setting.space;
  const low = [x_m - cell_m / 2, y_m - cell_m / 2];
  const high = [low[0] + columns * cell_m, low[1] + rows * cell_m];
  const points = [low, high, ...setting.mics_m];
  const least = [0, 1].map((axis) => Math.min(...points.map((point) => point[axis])) - 0.25);
  const most = [0, 1].map((axis) => Math.max(...points.map((point) => point[axis])) + 0.25);
  const size = [most[0] - least[0], most[1] - least[1]];

  function draw(pen, width, height) {
    const scale = Math.max(1, Math.min((width - 64) / size[0], (height - 52) / size[1]));
    const at = ([x, y]) => [
      width / 2 + 10 + scale * (x - least[0] - size[0] / 2),
      height / 2 - 4 - scale * (y - least[1] - size[1] / 2),
    ];
    const outline = (from, to) => [from, [to[0], from[1]], to, [from[0], to[1]], from].map(at);

    line(pen, outline(least, most), INK.grid);
    Object.assign(pen, { fillStyle: "#0b102199" }).fill();
    const tickM = [0.5, 1, 2, 5, 10].find((metres) => metres * scale > 44) ?? 20;
    for (let x = Math.ceil(least[0] / tickM) * tickM; x <= most[0]; x += tickM) {
      const foot = at([x, least[1]]);
      line(pen, [foot, at([x, most[1]])], INK.grid);
      text(pen, x, [foot[0], foot[1] + 13]);
    }
    for (let y = Math.ceil(least[1] / tickM) * tickM; y <= most[1]; y += tickM) {
      const foot = at([least[0], y]);
      line(pen, [foot, at([most[0], y])], INK.grid);
      text(pen, y, [foot[0] - 8, foot[1]], INK.soft, 12, "right");
    }
    const box = [...at([low[0], high[1]]), scale * columns * cell_m, scale * rows * cell_m];
    drawHeat(pen, columns, rows, (column, row) => 0.05 + 0.85 * Math.sqrt(run.heat[row * columns + column]), box);
    pen.setLineDash([5, 6]);
    line(pen, outline(low, high), "#5666a3", 1.5);
    pen.setLineDash([]);
    setting.mics_m.forEach((place, mic) => drawMic(pen, at(place), mic, width < 500 ? 2.5 : 4));
    drawTalkers(pen, at, width < 500 ? 11 : 15);
  }

  function drawPast(pen, x, left, right, height) {
    const talkers = listed();
    talkers.forEach((talker, lane) => {
      const y = (height * (lane + 0.5)) / Math.max(3, talkers.length);
      line(pen, [[left, y], [right, y]], INK.grid);
      text(pen, talker.id, [left - 14, y], talker.colour, 13, "right", 700);
      eachStretch(talker, TIMELINE_S, (...ends) => line(pen, ends.map((end) => [x(end.t), y]), talker.colour, 10));
    });
  }

  return {
    cells: columns * rows,
    draw,
    drawPast,
    legend: `Metres. Dashed: calibrated area.${setting.mics_m.length ? " Dots: microphones." : ""}`,
    place: (talker) => [talker.x_m, talker.y_m],
    label: ([x, y]) => `${x.toFixed(2)}, ${y.toFixed(2)} m`,
    between: (from, to, share) => from.map((value, axis) => value + share * (to[axis] - value)),
  };
}

let drawnMs = 0;
function animate(nowMs) {
  requestAnimationFrame(animate);
  if (!run || nowMs - drawnMs < 25) return;
  // Messages come eight times a second. Everything glides towards the latest one.
  const share = still.matches ? 1 : 1 - Math.exp((drawnMs - nowMs) / 90);
  drawnMs = nowMs;
  run.shownT += share * (run.t - run.shownT);
  const cells = document.body.classList.contains("live") ? run.maps.at(-1)?.cells : undefined;
  run.heat.forEach((value, cell) => (run.heat[cell] += share * ((cells?.[cell] ?? 0) / 255 - value)));
  for (const talker of run.talkers.values()) {
    talker.shown = view.between(talker.shown, talker.place, share);
    talker.glow += share * (talker.speaking - talker.glow);
  }
  view.draw(...prepare($("map")));

  const [pen, width, height] = prepare($("timeline"));
  const [left, right] = [38, width - 6];
  view.drawPast(pen, (t) => right - clamp((run.shownT - t) / TIMELINE_S) * (right - left), left, right, height);
}

// A hidden tab lets go of its stream, which saves the device's work and the browser's few connections.
document.addEventListener("visibilitychange", () => {
  if (!document.hidden) return connect();
  stream.close();
  clearTimeout(watchdog);
});
connect();
requestAnimationFrame(animate);
