// An answer describes a frame that is already past. This measures how far the view has slid since, so that the
// outline keeps up with the hand on a slow server.

// A glimpse is a grey copy of the frame, this many cells each way.
const SIDE = 64;
// The largest slide that is looked for, in cells.
const REACH = 9;
// The best shift must leave less than this share of the average shift's difference, or the view is too plain to tell.
const CLEAR_MINIMUM = 0.6;

const canvas = Object.assign(document.createElement("canvas"), { width: SIDE, height: SIDE });
const context = canvas.getContext("2d", { willReadFrequently: true });

export function glimpse(video) {
  context.drawImage(video, 0, 0, SIDE, SIDE);
  const { data } = context.getImageData(0, 0, SIDE, SIDE);
  const grey = Float32Array.from({ length: SIDE * SIDE }, (_, at) => data[4 * at + 1]);
  const brightness = grey.reduce((sum, value) => sum + value) / grey.length;
  return { cells: grey.map((value) => value - brightness), brightness };
}

/** The slide from one glimpse to the next, as [x, y] in widths and heights of the frame; null if it is not clear. */
export function slide(before, now) {
  const span = 2 * REACH + 1;
  const costs = Float32Array.from({ length: span * span }, (_, at) =>
    difference(before.cells, now.cells, (at % span) - REACH, Math.floor(at / span) - REACH),
  );
  const best = costs.indexOf(Math.min(...costs));
  const [x, y] = [(best % span) - REACH, Math.floor(best / span) - REACH];
  const average = costs.reduce((sum, cost) => sum + cost) / costs.length;
  if (Math.max(Math.abs(x), Math.abs(y)) === REACH || !(costs[best] < CLEAR_MINIMUM * average)) return null;
  // A sum of absolute differences is shaped like a V around its minimum.
  const between = (step) => {
    const [low, high] = [costs[best - step], costs[best + step]];
    return (low - high) / (2 * (Math.max(low, high) - costs[best])) || 0;
  };
  return [(x + between(1)) / SIDE, (y + between(span)) / SIDE];
}

function difference(before, now, dx, dy) {
  let sum = 0;
  for (let y = REACH; y < SIDE - REACH; y += 2) {
    for (let at = y * SIDE + REACH; at < (y + 1) * SIDE - REACH; at++) {
      sum += Math.abs(before[at] - now[at + dy * SIDE + dx]);
    }
  }
  return sum;
}
