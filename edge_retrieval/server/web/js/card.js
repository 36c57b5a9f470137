// The card under the picture. It stays when the object has gone, because people lower the phone to read.

import { pictureAddress } from "./api.js";
import { openItem, openSky } from "./details.js";
import { byId, element, icon, setChildren } from "./dom.js";
import { speak } from "./hint.js";
import { smallPicture } from "./sheet.js";
import * as words from "./words.js";

const MOST_GUESSES = 3,
  NAMES_ON_CARD = 5;

export class Card {
  #node = byId("card");
  #key = null; // what it is about; null when there is no card
  #subject = null; // the latest match or sky
  #dismissed = null;

  /** The item that it shows, if any. */
  get item() {
    return this.#key && this.#subject?.item;
  }

  get showsAnswer() {
    return !this.#node.hidden && this.#subject !== null;
  }

  showMatch(match, others, choose) {
    const chips = others.map((other) =>
      element("button", { class: "button", onclick: () => choose(other) }, words.titleOf(other)),
    );
    const title = words.titleOf(match);
    const shown = this.#show(
      ["item", match.item, title, match.description, others.map((other) => other.item).sort()],
      match,
      () => [
        summary(smallPicture(match), title, () => openItem(this.#subject)),
        chips.length && element("div", { class: "others", role: "group", "aria-label": "Also in view" }, chips),
      ],
    );
    const { viewpoint, nearby } = match;
    const foot = viewpoint
      ? `≈ ${words.distance(viewpoint.distance_m)} · ${words.viewingAngle(viewpoint)}`
      : nearby?.length && `${words.counted(nearby.length, "place")} nearby`;
    this.#write(match.description, foot);
    if (shown) speak(`Found ${title}. ${(match.labels ?? []).map((label) => label.text).join(". ")}`.trim());
  }

  showSky(sky) {
    const [title] = sky.constellations;
    const names = sky.objects.slice(0, NAMES_ON_CARD).map(words.skyName).join(", ");
    const shown = this.#show(["sky", title], sky, () =>
      summary(smallPicture(sky), title, () => openSky(this.#subject)),
    );
    this.#write(
      names || `A field of ${words.fieldSize(sky)}`,
      `${words.rightAscension(sky.ra)} · ${words.declination(sky.dec)}`,
    );
    if (shown) speak(`The sky in ${title}. ${names}`);
  }

  showGuesses(similar) {
    const guesses = similar.slice(0, MOST_GUESSES);
    const buttons = guesses.map((guess) =>
      element(
        "button",
        { onclick: () => openItem({ ...guess, guess: true }) },
        element("img", { src: pictureAddress(guess), alt: "" }),
        `${words.titleOf(guess)}?`,
      ),
    );
    this.#show(["guess", guesses.map((guess) => guess.item).sort()], null, () => [
      element("h2", {}, "Not recognised. Only a guess:"),
      element("div", { class: "guesses" }, buttons),
    ]);
  }

  clear() {
    this.#node.hidden = true;
    this.#key = this.#subject = this.#dismissed = null;
  }

  /** Nothing is in view any more, so a dismissed card may come again. */
  lostSight() {
    if (this.#dismissed) this.clear();
  }

  /** Rebuilds the card only when its subject changes, so that focus and a tap survive. Says whether it did. */
  #show(about, subject, content) {
    const key = JSON.stringify(about);
    this.#subject = subject;
    if (key === this.#key) return false;
    this.#key = key;
    const hadFocus = this.#node.contains(document.activeElement);
    const dismiss = element(
      "button",
      { class: "dismiss", "aria-label": "Dismiss", onclick: () => this.#dismiss() },
      icon("close"),
    );
    setChildren(this.#node, content(), dismiss);
    this.#node.toggleAttribute("data-guess", subject === null);
    this.#node.hidden = false;
    this.#dismissed = null;
    if (hadFocus) this.#node.querySelector("button").focus();
    return true;
  }

  #write(blurb, foot) {
    for (const [selector, text] of [
      [".blurb", blurb || ""],
      [".foot span", foot || ""],
    ]) {
      const node = this.#node.querySelector(selector);
      if (node.textContent !== text) node.textContent = text;
    }
  }

  #dismiss() {
    this.#dismissed = this.#node.hidden = true;
    byId("shutter").focus({ focusVisible: false });
  }
}

function summary(picture, title, open) {
  const more = element("span", { class: "more", "aria-hidden": "true" }, "More", icon("next"));
  const text = element(
    "div",
    {},
    element("h2", { dir: "auto" }, element("button", { onclick: open, "aria-haspopup": "dialog" }, title)),
    element("p", { class: "blurb", dir: "auto" }),
    element("p", { class: "foot" }, element("span"), more),
  );
  return element("div", { class: "summary" }, picture, text);
}
