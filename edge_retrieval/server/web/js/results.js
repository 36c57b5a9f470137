// Shows an answer: its outline and labels, its card, its theme, and its place in the list of what was seen.

import { Card } from "./card.js";
import { advise, clearHint, showHint } from "./hint.js";
import { Overlay, viewOf } from "./overlay.js";
import { matchAt, sceneOf } from "./scenes.js";
import { suggestNight } from "./theme.js";
import { plainReason } from "./words.js";

// In the live view, an outline outlasts a blurred frame or two.
const HOLD_MS = 600;
// Guesses are offered once the camera has found nothing for this long, and they change no more often.
const GUESS_MS = 3000;
// Someone who has just lowered the phone to read a card needs no advice for this long.
const READING_MS = 6000;

export class Results {
  overlay = new Overlay();
  #card = new Card();
  #seen;
  #answer = null;
  #media = null;
  #foundAt = 0;
  #guessedAt = 0;

  constructor(seen) {
    this.#seen = seen;
  }

  clear() {
    this.#answer = null;
    this.#foundAt = performance.now();
    this.overlay.clear();
    this.#card.clear();
    clearHint();
  }

  showStill(answer, media) {
    if (answer.found) return this.#showFound(answer, media);
    showHint(plainReason(answer));
    if (answer.similar?.length) this.#card.showGuesses(answer.similar);
  }

  showFrame(answer, media) {
    if (answer.found) return this.#showFound(answer, media);
    const now = performance.now();
    if (now - this.#foundAt < HOLD_MS) return;
    this.loseSight();
    const reading = this.#card.showsAnswer;
    if (reading && now - this.#foundAt < READING_MS) return clearHint();
    advise(plainReason(answer), { spoken: !reading });
    if (reading || now - Math.max(this.#foundAt, this.#guessedAt) < GUESS_MS) return;
    this.#guessedAt = now;
    if (answer.similar?.length) this.#card.showGuesses(answer.similar);
    else this.#card.clear();
  }

  loseSight() {
    this.#answer = null;
    this.overlay.clear();
    this.#card.lostSight();
  }

  /** A tap on another outline brings up that item's card. */
  chooseAt(point) {
    if (!this.#answer?.matches) return;
    const view = viewOf(this.#media, this.#answer.width, this.#answer.height);
    const match = matchAt(this.#answer.matches, view.toPicture(point));
    if (match) this.#choose(match.item);
  }

  #showFound(answer, media) {
    [this.#answer, this.#media, this.#foundAt] = [answer, media, performance.now()];
    clearHint();
    suggestNight(answer.kind === "sky");
    if (answer.kind !== "sky") return this.#choose(this.#card.item);
    this.overlay.show(sceneOf(answer), media);
    this.#card.showSky(answer);
    this.#seen.noteSky(answer);
  }

  /** The card keeps to its item for as long as that is in view. */
  #choose(item) {
    const { matches } = this.#answer;
    const chosen = matches.find((match) => match.item === item) ?? matches[0];
    const others = new Map(matches.filter((match) => match.item !== chosen.item).map((match) => [match.item, match]));
    this.overlay.show(sceneOf(this.#answer, chosen), this.#media);
    this.#card.showMatch(chosen, [...others.values()], (other) =>
      this.#answer?.matches ? this.#choose(other.item) : this.#card.showMatch(other, [], null),
    );
    this.#seen.noteMatch(chosen);
  }
}
