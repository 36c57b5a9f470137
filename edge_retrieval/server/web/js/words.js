// Numbers and names, as a person would say them.

const COMPASS_POINTS = ["north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west"];
// Nearer than this to straight on, the angle is mostly noise.
const STRAIGHT_ON_DEG = 12;

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const nameAsTitle = (name) => sentence(name.replace(/[-_]+/g, " "));
export const titleOf = (entry) => entry.title || nameAsTitle(entry.item);
export const compassPoint = (bearing) => COMPASS_POINTS[Math.round(bearing / 45) % 8];

export function distance(metres) {
  const rounded = Number(metres.toPrecision(2));
  return rounded >= 1000 ? `${rounded / 1000} km` : rounded >= 1 ? `${rounded} m` : `${Math.round(rounded * 100)} cm`;
}

export function coordinates({ latitude, longitude }) {
  const part = (degrees, letters) => `${Math.abs(degrees).toFixed(5)}° ${letters[Number(degrees < 0)]}`;
  return `${part(latitude, "NS")}, ${part(longitude, "EW")}`;
}

export function viewingAngle({ angle_deg, right_deg, above_deg }) {
  if (angle_deg < STRAIGHT_ON_DEG) return "straight on";
  const sideways = Math.abs(right_deg) >= Math.abs(above_deg);
  const side = sideways ? (right_deg > 0 ? "right" : "left") : above_deg > 0 ? "above" : "below";
  return `${5 * Math.round(angle_deg / 5)}° from ${side}`;
}

export function rightAscension(degrees) {
  const seconds = Math.round(degrees * 240) % 86400;
  return `${Math.floor(seconds / 3600)}h ${twoDigits((seconds / 60) % 60)}m ${twoDigits(seconds % 60)}s`;
}

export function declination(degrees) {
  const minutes = Math.round(Math.abs(degrees) * 60);
  return `${degrees < 0 ? "−" : "+"}${Math.floor(minutes / 60)}° ${twoDigits(minutes % 60)}′`;
}

export const fieldSize = (sky) =>
  [sky.width_deg, sky.height_deg].map((side) => `${Number(side.toPrecision(3))}°`).join(" × ");
export const minutesAndSeconds = (seconds) => `${Math.floor(seconds / 60)}:${twoDigits(seconds % 60)}`;

export function moment(time) {
  const today = new Date(time).toDateString() === new Date().toDateString();
  return new Date(time).toLocaleString([], { timeStyle: "short", dateStyle: today ? undefined : "medium" });
}

/** A star by its name; a Messier object by its number too. */
export function skyName({ name, designation, kind }) {
  return name && kind !== "star" && designation.startsWith("M ") ? `${designation} ${name}` : name || designation;
}

/** The engines word their reasons for a terminal. A visitor knows neither packs nor flags. */
export function plainReason({ kind, reason }) {
  if (kind === "sky" && /--|\bpack\b/.test(reason)) return "These spots match no part of the sky; try a wider view";
  return reason.replace(/\bpack\b/g, "guide");
}

/** The address as a link, or null: only http and https are ever followed. */
export function webLink(text) {
  try {
    return /^https?:\/\//i.test(text) ? new URL(text) : null;
  } catch {
    return null;
  }
}

const twoDigits = (value) => String(Math.floor(value)).padStart(2, "0");
