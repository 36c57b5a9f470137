// An item in full, and the sky in full.

import { getItem } from "./api.js";
import { element, icon } from "./dom.js";
import { nearbyMap } from "./map.js";
import { markedPicture, pinnedAt } from "./marked.js";
import { facts, heading, openSheet, row, rows, section } from "./sheet.js";
import * as words from "./words.js";

/** `sighting` has the item's name, and may have the reference that matched, a viewpoint, and `guess`. */
export async function openItem(sighting) {
  let item;
  try {
    item = await getItem(sighting.item);
  } catch (error) {
    return openSheet(
      element("section", {}, heading(words.titleOf(sighting)), element("p", {}, words.sentence(error.message))),
    );
  }
  const view = item.views.find((each) => each.reference === sighting.reference) ?? item.views[0];
  const numbers = view.labels.map((label, at) => number(at, pinnedAt(label, view)));
  const captions = view.labels.map(({ text }, at) => element("li", { dir: "auto" }, number(at), text));
  openSheet(
    element(
      "div",
      { class: "hero" },
      markedPicture({ ...view, item: item.item }, `Picture of ${words.titleOf(item)}`, numbers),
    ),
    element(
      "section",
      {},
      sighting.guess && element("p", { class: "eyebrow" }, "A guess, not a match"),
      heading(words.titleOf(item)),
      item.description && element("p", { class: "description", dir: "auto" }, item.description),
      item.url && link(item.url),
    ),
    captions.length && section("Look for", element("ol", { class: "captions" }, captions)),
    whereabouts(item, sighting.viewpoint),
    item.nearby?.length && section("Nearby", nearbyMap(item.nearby), rows(item.nearby.map(neighbourRow))),
  );
}

export function openSky(sky) {
  const figures = [
    ["Right ascension", words.rightAscension(sky.ra)],
    ["Declination", words.declination(sky.dec)],
    ["Field", words.fieldSize(sky)],
    ["Stars matched", `${sky.stars_matched}`],
  ];
  const [first, ...others] = sky.constellations;
  const objects = sky.objects.map((object) => row({ title: words.skyName(object), note: objectNote(object) }));
  openSheet(
    element("section", {}, heading(first), others.length && element("p", {}, `With ${others.join(", ")}`)),
    facts(figures),
    objects.length && section("In view", rows(objects)),
  );
}

const number = (at, style = {}) => element("span", { class: "number", "aria-hidden": "true", style }, `${at + 1}`);

function link(url) {
  const address = words.webLink(url);
  if (!address) return element("p", { class: "soft" }, url);
  return element(
    "a",
    { class: "button", href: address.href, target: "_blank", rel: "noopener noreferrer" },
    address.hostname,
    icon("link"),
  );
}

function whereabouts(item, viewpoint) {
  const known = [
    viewpoint && ["Distance", `About ${words.distance(viewpoint.distance_m)}`],
    viewpoint && ["Angle", words.sentence(words.viewingAngle(viewpoint))],
    item.latitude != null && ["Position", words.coordinates(item)],
  ].filter(Boolean);
  return known.length && section("Where", facts(known));
}

function neighbourRow(place, at) {
  const here = place.bearing_deg == null;
  const needle = icon(here ? "place" : "north");
  needle.style.rotate = `${place.bearing_deg ?? 0}deg`;
  const note = here
    ? "At the same place"
    : `${words.distance(place.distance_m)} ${words.compassPoint(place.bearing_deg)}`;
  return row({
    before: number(at),
    title: words.titleOf(place),
    note,
    after: needle,
    onclick: () => openItem({ item: place.item }),
  });
}

function objectNote({ kind, name, designation, magnitude }) {
  const parts = [
    words.sentence(kind),
    kind === "star" && name && designation,
    magnitude != null && `magnitude ${magnitude.toFixed(1)}`,
  ];
  return parts.filter(Boolean).join(" · ");
}
