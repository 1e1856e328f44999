// Draws the recorded episodes in an oblique view, from in front of the arm.
const data = JSON.parse(document.getElementById("shots").textContent);
const [view, play, chooser, slider, caption] = ["view", "play", "trial", "time", "hidden"].map((id) => document.getElementById(id));
const pen = view.getContext("2d");
const PAUSE = 18; // steps that a finished shot stays in view
const SCALE = 800; // pixels a metre
const HIT = "#1a7f37", MISS = "#cf222e";
let step = 0, playing = true, before = null;

const project = ([x, y, z = 0]) => [600 + SCALE * (y - 0.25 * x), 540 + SCALE * (0.45 * x - 0.85 * z)];
const circle = ([x, y], radius, z) => Array.from({ length: 40 }, (_, i) => [x + radius * Math.cos(i * Math.PI / 20), y + radius * Math.sin(i * Math.PI / 20), z]);
const steps = (trial) => trial.shots.reduce((sum, shot) => sum + shot.trail.length + PAUSE, 0);

function shape(points, { fill, stroke, width = 2, dash = [], open = false }) {
  pen.beginPath();
  points.forEach((point) => pen.lineTo(...project(point)));
  if (!open) pen.closePath();
  Object.assign(pen, { fillStyle: fill, strokeStyle: stroke, lineWidth: width, lineJoin: "round", lineCap: "round" });
  pen.setLineDash(dash);
  if (fill) pen.fill();
  if (stroke) pen.stroke();
}

function drawArm(shot, at) {
  const joints = [shot.arm[0][0].slice(0, 2), ...shot.arm[at]];
  shape(circle(joints[0], 0.08), { fill: "#8c959f" });
  for (let i = 1; i < joints.length; i++) {
    const width = i === joints.length - 1 ? 20 : 62 - 4 * i;
    shape([joints[i - 1], joints[i]], { stroke: "#57606a", width: width + 5, open: true });
    shape([joints[i - 1], joints[i]], { stroke: "#fff", width, open: true });
  }
  drawBox(shot.tool[at], "#0969da", "#0a3069");
}

function drawBox(corners, fill, stroke) {
  const nearness = (face) => face.reduce((sum, [x, y, z]) => sum + x + 0.25 * y + 0.53 * z, 0);
  [[0, 1, 3, 2], [4, 5, 7, 6], [0, 1, 5, 4], [2, 3, 7, 6], [0, 2, 6, 4], [1, 3, 7, 5]]
    .map((face) => face.map((corner) => corners[corner]))
    .sort((a, b) => nearness(a) - nearness(b))
    .forEach((face) => shape(face, { fill, stroke }));
}

function drawPuck(position) {
  const [radius, height] = data.puck;
  for (let layer = 0; layer <= 12; layer++) {
    shape(circle(position, radius, height * layer / 12), { fill: layer < 12 ? "#bc4c00" : "#fb8f44" });
  }
}

function draw() {
  const trial = data.trials[chooser.selectedIndex];
  let index = 0, at = Math.floor(step);
  while (index < trial.shots.length - 1 && at >= trial.shots[index].trail.length + PAUSE) at -= trial.shots[index++].trail.length + PAUSE;
  const shot = trial.shots[index], over = at >= shot.trail.length - 1;
  at = Math.min(at, shot.trail.length - 1);

  pen.clearRect(0, 0, view.width, view.height);
  pen.save();
  pen.translate(0, -40);
  shape([[-0.15, -0.52], [0.75, -0.52], [0.75, 1.28], [-0.15, 1.28]], { fill: "#e6e1d6", stroke: "#c9c2b2" });
  if (data.line) {
    const line = shot.trail[0][1] + data.line;
    shape([[0.3, line], [0.7, line]], { stroke: "#8c959f", dash: [8, 8], open: true });
  }
  const goal = shot.goal[at], onTable = Math.abs(goal[2] - shot.trail[0][2]) < 0.01 && (data.puck || shot.box);
  shape(circle(goal, data.tolerance, onTable ? 0 : goal[2]), { fill: "#aceebb", stroke: HIT, width: 3 });
  drawArm(shot, at);
  shape(shot.goal, { stroke: HIT, dash: [6, 6], open: true });
  shape(shot.trail.slice(0, at + 1), { stroke: "#fb8f44", width: 3, open: true });
  if (shot.box) drawBox(shot.box[at], "#fb8f44", "#bc4c00");
  if (data.puck) drawPuck(shot.trail[at]);
  pen.restore();

  pen.font = "32px system-ui, sans-serif";
  const first = Math.max(0, index - 4);
  trial.shots.slice(first, index + 1).forEach((done, row) => {
    const known = first + row < index || over;
    pen.fillStyle = known ? (done.success ? HIT : MISS) : "#1c2530";
    const verdict = known ? `: ${done.success ? "hit" : "miss"}, ${(100 * done.error).toFixed(1)} cm off` : "";
    pen.fillText(`Episode ${first + row + 1}${verdict}`, 1140, 70 + 46 * row);
  });
  const hidden = Object.entries(trial.hidden).map(([name, value]) => `${name} ${value.toPrecision(2)}`);
  caption.textContent = hidden.length ? `Hidden from the policy: ${hidden.join(", ")}` : "";
  slider.value = step / steps(trial);
}

function tick(now) {
  if (playing && before !== null) step += Math.min(now - before, 100) / 1000 / data.period;
  before = now;
  if (playing && step >= steps(data.trials[chooser.selectedIndex])) {
    chooser.selectedIndex = (chooser.selectedIndex + 1) % data.trials.length;
    step = 0;
  }
  draw();
  requestAnimationFrame(tick);
}

data.trials.forEach((_, index) => chooser.add(new Option(`Trial ${index + 1}`)));
chooser.onchange = () => { step = 0; };
slider.oninput = () => { step = slider.value * steps(data.trials[chooser.selectedIndex]); };
play.onclick = () => { playing = !playing; play.textContent = playing ? "Pause" : "Play"; };
draw();
requestAnimationFrame(tick);
