// A small map of what is near an item, drawn from distances and bearings alone. North is up.

import { shape } from "./dom.js";
import { distance } from "./words.js";

const WIDTH = 340,
  HEIGHT = 230,
  RADIUS = 100,
  MARK = 10;

/** The marks carry the numbers of the list beside the map, which says the same in words. */
export function nearbyMap(nearby) {
  const reach = roundReach(Math.max(...nearby.map((place) => place.distance_m)));
  const rings = [0.5, 1].flatMap((share) => [
    shape("circle", { class: "ring", r: RADIUS * share }),
    shape("text", { class: "range", y: RADIUS * share }, distance(reach * share)),
  ]);
  const spots = spread(nearby.map((place) => spot(place, reach)));
  const ways = spots.map(([x, y]) => shape("line", { class: "way", x2: x, y2: y }));
  const places = spots.map(([x, y], at) =>
    shape(
      "g",
      { class: "place", transform: `translate(${x} ${y})` },
      shape("circle", { r: MARK }),
      shape("text", {}, `${at + 1}`),
    ),
  );
  const compass = shape(
    "g",
    { transform: `translate(${WIDTH / 2 - 24} ${24 - HEIGHT / 2})` },
    shape("path", { class: "needle", d: "m0-10 6 16-6-4-6 4z" }),
    shape("text", { y: 16 }, "N"),
  );
  const frame = { class: "map", viewBox: `${-WIDTH / 2} ${-HEIGHT / 2} ${WIDTH} ${HEIGHT}`, "aria-hidden": "true" };
  return shape("svg", frame, rings, ways, shape("circle", { class: "here", r: 7 }), places.reverse(), compass);
}

/** The least round distance that holds the farthest place. */
function roundReach(metres) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(metres, 1)));
  return unit * [1, 2, 3, 4, 6, 8, 10].find((step) => step * unit >= metres);
}

function spot({ distance_m, bearing_deg }, reach) {
  const [radius, angle] = [(RADIUS * distance_m) / reach, ((bearing_deg ?? 0) * Math.PI) / 180];
  return [radius * Math.sin(angle), -radius * Math.cos(angle)];
}

/** Moves each mark along a small spiral until it covers neither the centre nor an earlier mark. */
function spread(spots) {
  const placed = [[0, 0]];
  for (const [x, y] of spots) {
    const along = (turn) => [x + 2 * turn * Math.sin(turn), y - 2 * turn * Math.cos(turn)];
    let turn = 0;
    while (placed.some(([px, py]) => Math.hypot(along(turn)[0] - px, along(turn)[1] - py) < 2 * MARK)) turn += 0.5;
    placed.push(along(turn));
  }
  return placed.slice(1);
}
