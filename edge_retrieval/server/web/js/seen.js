// What the visitor has seen. It stays in this browser, as names and times: no picture is kept.

import { openItem, openSky } from "./details.js";
import { byId, element, icon, setChildren } from "./dom.js";
import { heading, openSheet, row, rows, smallPicture } from "./sheet.js";
import { recall, remember } from "./storage.js";
import { moment, titleOf } from "./words.js";

const MOST_KEPT = 200,
  OBJECTS_KEPT = 12;
// An object that stays in view is noted again only after this long.
const RENEW_MS = 60_000;

export class Seen {
  #name;
  #noted = new Map();

  /** Each guide has a list of its own. */
  constructor(packName) {
    this.#name = `seen:${packName ?? ""}`;
    this.#showLatest();
  }

  get #entries() {
    return recall(this.#name) ?? [];
  }

  noteMatch(match) {
    this.#note(`item:${match.item}`, { title: titleOf(match), item: match.item, reference: match.reference });
  }

  noteSky({ ra, dec, width_deg, height_deg, stars_matched, constellations, objects }) {
    const sky = {
      ra,
      dec,
      width_deg,
      height_deg,
      stars_matched,
      constellations,
      objects: objects.slice(0, OBJECTS_KEPT),
    };
    this.#note(`sky:${constellations[0]}`, { title: constellations[0], sky });
  }

  open() {
    const entries = this.#entries.map((entry) =>
      row({
        before: smallPicture(entry),
        title: entry.title,
        note: moment(entry.time),
        after: icon("next"),
        onclick: () => (entry.sky ? openSky(entry.sky) : openItem(entry)),
      }),
    );
    const forget = () => {
      this.#noted.clear();
      this.#store([]);
      this.open();
    };
    openSheet(
      heading("Seen"),
      entries.length
        ? [rows(entries), element("button", { class: "button", onclick: forget }, "Forget all")]
        : element("p", {}, "Nothing yet. What the camera recognises is listed here, and stays on this device."),
    );
  }

  #note(key, entry) {
    const time = Date.now();
    if (time - this.#noted.get(key) < RENEW_MS) return;
    this.#noted.set(key, time);
    this.#store([{ ...entry, key, time }, ...this.#entries.filter((other) => other.key !== key)].slice(0, MOST_KEPT));
  }

  #store(entries) {
    remember(this.#name, entries);
    this.#showLatest();
  }

  /** Like the last photo in the corner of a phone's camera. */
  #showLatest() {
    const [latest] = this.#entries;
    const face = byId("seen").querySelector(".round");
    const picture = latest?.reference && smallPicture(latest);
    picture?.addEventListener("error", () => picture.replaceWith(icon("clock")));
    setChildren(face, picture ?? icon("clock"));
  }
}
