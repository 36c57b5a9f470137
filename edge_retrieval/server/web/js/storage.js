// What the browser keeps between visits. Where it keeps nothing, as in some private windows, the app forgets on leaving.

const thisVisit = new Map();

export function recall(name) {
  try {
    return thisVisit.get(name) ?? JSON.parse(localStorage.getItem(name));
  } catch {
    return null;
  }
}

export function remember(name, value) {
  try {
    localStorage.setItem(name, JSON.stringify(value));
    thisVisit.delete(name);
  } catch {
    thisVisit.set(name, value);
  }
}
