// The red theme comes on by itself when the sky is recognised. The moon button overrules that, for good or for this visit.

import { byId } from "./dom.js";
import { recall, remember } from "./storage.js";

let chosen = recall("night") === true ? true : null;
let automatic = false;

function apply() {
  const night = chosen ?? automatic;
  document.documentElement.dataset.theme = night ? "night" : "day";
  byId("night").setAttribute("aria-pressed", night);
}

export function suggestNight(night) {
  automatic = night;
  apply();
}

export function toggleNight() {
  chosen = !(chosen ?? automatic);
  remember("night", chosen);
  apply();
}

apply();
