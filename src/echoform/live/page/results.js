// How each task's result is drawn. A view has draw(frame) and clear().

export const element = (id) => document.getElementById(id);
export const text = (id, words) => (element(id).textContent = words);

const BONES = [[5, 6], [5, 11], [6, 12], [11, 12], [0, 3], [0, 4]].concat(
  [5, 6, 7, 8, 11, 12, 13, 14].map((joint) => [joint, joint + 2]),
);
const ID_COLOURS = ["#5ad1e6", "#ffc83c", "#ff8fb3", "#56d98a", "#b9a2ff", "#ff9d5c"];
const CANVAS_WIDTH = 1280;
const capital = (words) => words[0].toUpperCase() + words.slice(1);

// As in the GIF of `pose predict`: a hue for each part, and a check of shades for U and V.
function partColour(part, shade) {
  const hue = ((0.4 + (5 * part) / 24) % 1) * 6;
  return [5, 3, 1].map((offset) => {
    const k = (offset + hue) % 6;
    return 255 * (1 - 0.13 * shade) * (1 - 0.7 * Math.max(0, Math.min(k, 4 - k, 1)));
  });
}
const PART_COLOURS = Array.from({ length: 96 }, (_, n) => [...partColour(n >> 2, n % 4), 255]);

async function paintedSurface(person) {
  const png = new Blob([Uint8Array.from(atob(person.uv_data), (c) => c.charCodeAt(0))]);
  const iuv = await createImageBitmap(png, { colorSpaceConversion: "none" });
  const canvas = new OffscreenCanvas(iuv.width, iuv.height);
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.drawImage(iuv, 0, 0);
  const image = context.getImageData(0, 0, iuv.width, iuv.height);
  for (let at = 0, pixels = image.data; at < pixels.length; at += 4) {
    const shade = ((pixels[at + 1] >> 6) & 1) + 2 * ((pixels[at + 2] >> 6) & 1);
    if (pixels[at]) pixels.set(PART_COLOURS[4 * (pixels[at] - 1) + shade], at);
    else pixels[at + 3] = 0;
  }
  context.putImageData(image, 0, 0);
  iuv.close();
  return canvas;
}

function drawPerson(context, person, surface, scale) {
  const [left, top, width, height] = person.bbox.map((value) => value * scale);
  const point = (joint) => person.keypoints.slice(3 * joint, 3 * joint + 2).map((v) => v * scale);
  const colour = ID_COLOURS[(person.id - 1) % ID_COLOURS.length];
  context.drawImage(surface, left, top, surface.width * scale, surface.height * scale);
  Object.assign(context, { strokeStyle: "#ffffffd9", lineWidth: 2.5, lineCap: "round" });
  context.beginPath();
  for (const [from, to] of BONES) {
    context.moveTo(...point(from));
    context.lineTo(...point(to));
  }
  context.stroke();
  Object.assign(context, { strokeStyle: colour, fillStyle: colour, font: "600 22px system-ui" });
  context.beginPath();
  context.roundRect(left, top, width, height, 8);
  context.stroke();
  const label = `#${person.id}  ${person.score.toFixed(2)}`;
  const above = Math.max(top - 38, 0);
  context.beginPath();
  context.roundRect(left, above, context.measureText(label).width + 20, 32, 8);
  context.fill();
  context.fillStyle = "#0b0f15";
  context.fillText(label, left + 10, above + 24);
}

function pose(about) {
  const canvas = element("picture");
  const scale = CANVAS_WIDTH / about.image_size[0];
  Object.assign(canvas, { width: CANVAS_WIDTH, height: about.image_size[1] * scale, hidden: false });
  text("result-title", "People, as the camera would see them");
  const context = canvas.getContext("2d");
  let [asked, drawn] = [0, 0];

  async function draw(frame) {
    const turn = ++asked;
    const bottom = (person) => person.bbox[1] + person.bbox[3];
    const people = frame.people.toSorted((a, b) => bottom(a) - bottom(b)); // the nearest on top
    const surfaces = await Promise.all(people.map(paintedSurface));
    if (turn < drawn) return;
    drawn = turn;
    context.clearRect(0, 0, canvas.width, canvas.height);
    context.fillStyle = "#1c2634";
    for (let x = 20; x < canvas.width; x += 40) {
      for (let y = 20; y < canvas.height; y += 40) context.fillRect(x, y, 3, 3);
    }
    people.forEach((person, n) => drawPerson(context, person, surfaces[n], scale));
    const count = ["nobody", "1 person"][people.length] ?? `${people.length} people`;
    text("summary", frame.status === "ok" ? count : "");
  }
  return { draw, clear: () => draw({ people: [] }) };
}

// A headline, a line under it, and bars of [name, share of the width, value, whether it is chosen].
function verdict(headline = "", mood = "", detail = "", bars = []) {
  element("verdict").hidden = false;
  text("headline", headline);
  element("headline").className = mood;
  text("detail", detail);
  const cells = element("bars");
  if (cells.children.length !== 3 * bars.length) {
    const make = (tag) => document.createElement(tag);
    cells.replaceChildren(...bars.flatMap(() => [make("span"), make("div"), make("span")]));
    cells.querySelectorAll("div").forEach((track) => track.append(make("div")));
  }
  bars.forEach(([name, share, value, isChosen], n) => {
    const [label, track, figure] = [...cells.children].slice(3 * n);
    [label.textContent, figure.textContent] = [name, value];
    track.className = isChosen ? "track chosen" : "track";
    track.firstChild.style.width = `${100 * Math.min(Math.max(share, 0), 1)}%`;
  });
}

function hands() {
  text("result-title", "Hand shape");
  function draw(frame) {
    if (!frame.label) return verdict();
    const bars = Object.entries(frame.probabilities).map(([name, share]) => [
      capital(name), share, `${Math.round(100 * share)}%`, name === frame.label,
    ]);
    const isShape = !["no hand", "unsure"].includes(frame.label);
    const basis = `From the last ${frame.frames_used} frame${frame.frames_used === 1 ? "" : "s"}`;
    verdict(capital(frame.label), isShape ? "found" : "", basis, bars);
  }
  return { draw, clear: () => verdict() };
}

function face(about) {
  text("result-title", `Is this ${about.name}?`);
  text("summary", `one try every ${about.attempt_seconds} s`);
  const clear = () => verdict("Not accepted", "", "Draw a small circle with your nose.");
  let expiry;
  function draw(frame) {
    const most = 1.5 * Math.max(frame.score, frame.threshold);
    const bars = Object.entries({ Score: frame.score, Threshold: frame.threshold })
      .filter(([, value]) => value !== null)
      .map(([name, value]) => [name, value / most, value.toFixed(2), name === "Score"]);
    const [headline, mood] = frame.accepted ? ["Accepted", "good"] : ["Not accepted", "bad"];
    verdict(headline, mood, `${capital(frame.reason)}.`, bars);
    // A decision stands until the next is due, even if the program hangs.
    clearTimeout(expiry);
    expiry = setTimeout(clear, 1000 * (frame.sent + about.attempt_seconds + 0.5) - Date.now());
  }
  clear();
  return { draw, clear };
}

export const resultViews = { pose, hands, face };
