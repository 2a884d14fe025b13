import { element, resultViews, text } from "./results.js";

const COLUMNS = 200;
const COLUMNS_A_SECOND = 10;
const NOTICE_SECONDS = 8;
const SHADES = [
  ramp([[13, 18, 26], [22, 52, 92], [26, 122, 150], [90, 209, 230], [235, 252, 255]]),
  ramp([[13, 18, 26], [70, 22, 110], [183, 55, 121], [252, 137, 97], [252, 250, 190]]),
];
const VEILS = {
  "no signal": "No signal",
  waiting: "Waiting for packets that the model can use",
  "unknown static channel":
    "The model does not know this static channel. Was an antenna moved, or is the link blocked?",
};

const waterfalls = [...document.querySelectorAll(".waterfall")];
const motions = [];
let view = null;
let lastTick = null;
let noticeTimer;

function ramp(stops) {
  return Array.from({ length: 256 }, (_, level) => {
    const at = (level / 255.001) * (stops.length - 1);
    const [low, high] = stops.slice(Math.floor(at));
    return [...low.map((value, channel) => value + (high[channel] - value) * (at % 1)), 255];
  });
}

function show(id, words) {
  text(id, words ?? "");
  element(id).hidden = !words;
}

function setState(words, mood) {
  text("state", words);
  element("state").className = `badge ${mood}`;
}

function scroll(card, column, shades, steps) {
  const canvas = card.querySelector("canvas");
  if (column) {
    if (canvas.width !== COLUMNS || canvas.height !== column.levels.length) {
      [canvas.width, canvas.height] = [COLUMNS, column.levels.length];
    }
    card.querySelector("h2 span").textContent = column.title;
    card.querySelectorAll(".axis span").forEach((end, n) => (end.textContent = column.ends[n]));
  }
  const context = canvas.getContext("2d");
  context.globalCompositeOperation = "copy";
  context.drawImage(canvas, -steps, 0);
  if (column) {
    const pixels = column.levels.toReversed().flatMap((level) => Array(steps).fill(shades[level]));
    context.putImageData(new ImageData(Uint8ClampedArray.from(pixels.flat()), steps), COLUMNS - steps, 0);
  }
}

function drawMotion() {
  const canvas = element("trace");
  const width = (canvas.width = canvas.clientWidth * devicePixelRatio);
  const height = (canvas.height = canvas.clientHeight * devicePixelRatio);
  const context = canvas.getContext("2d");
  const [line, area] = [new Path2D(), new Path2D()];
  const x = (n) => ((COLUMNS - motions.length + n) / (COLUMNS - 1)) * width;
  const y = (n) => height - 2 - motions[n] * (height - 4);
  for (let n = 1; n < motions.length; n++) {
    if (motions[n - 1] === null || motions[n] === null) continue;
    line.moveTo(x(n - 1), y(n - 1));
    line.lineTo(x(n), y(n));
    area.moveTo(x(n - 1), height);
    area.lineTo(x(n - 1), y(n - 1));
    area.lineTo(x(n), y(n));
    area.lineTo(x(n), height);
  }
  context.fillStyle = "#56d98a26";
  context.fill(area);
  Object.assign(context, { strokeStyle: "#56d98a", lineWidth: 2 * devicePixelRatio, lineCap: "round" });
  context.stroke(line);
}

function number(value, scale, digits) {
  const options = { minimumFractionDigits: digits, maximumFractionDigits: digits };
  return value === null ? "–" : (value * scale).toLocaleString("en", options);
}

const handlers = {
  about(about) {
    text("source", about.source);
    show("warning", about.warning);
    element("result").hidden = !about.task;
    view = about.task && resultViews[about.task](about);
  },
  signal(signal) {
    text("radio", signal.radio ?? "");
    text("unit", `${signal.row ?? "packet"}s a second`);
    text("rate", number(signal.rate, 1, signal.rate < 100 ? 1 : 0));
    text("loss", number(signal.loss, 100, 1));
    text("delay", number(signal.delay, 1000, 1));
    text("dropped", number(signal.dropped_frames, 1, 0));
    text("motion", number(signal.motion, 1, 2));
    element("simulated").hidden = !signal.simulated;
    setState(...(signal.is_silent ? ["No signal", "bad"] : ["Live", "good"]));
    // On a busy computer fewer events come, and each fills the time since the last.
    const tick = Math.floor(signal.clock * COLUMNS_A_SECOND);
    const steps = Math.min(tick - (lastTick ?? tick - 1), COLUMNS);
    lastTick = tick;
    if (steps < 1) return;
    waterfalls.forEach((card, n) => scroll(card, signal.columns[n], SHADES[n], steps));
    motions.push(...Array(steps).fill(signal.motion));
    motions.splice(0, motions.length - COLUMNS);
    drawMotion();
  },
  frame(frame) {
    element("simulated").hidden = !frame.simulated;
    element("unvalidated").hidden = !frame.unvalidated;
    show("veil", VEILS[frame.status]);
    view?.draw(frame);
  },
  notice(notice) {
    const left = NOTICE_SECONDS - (Date.now() / 1000 - notice.sent);
    show("notice", left > 0 ? notice.text : "");
    clearTimeout(noticeTimer);
    noticeTimer = setTimeout(() => show("notice", ""), 1000 * left);
  },
};

const events = new EventSource("events");
for (const [kind, handle] of Object.entries(handlers)) {
  events.addEventListener(kind, (event) => handle(JSON.parse(event.data)));
}
// An old result must not pass for a present one.
events.onerror = () => {
  setState("Stopped", "bad");
  show("veil", "echoform live has stopped");
  view?.clear();
};
