// How figures are gathered, summed up and printed.

/** The value that `share` of the numbers do not pass. */
export function quantile(numbers, share) {
  return numbers.toSorted((a, b) => a - b)[Math.floor(numbers.length * share)];
}

export function spread(numbers) {
  return { median: quantile(numbers, 0.5), least: Math.min(...numbers), most: Math.max(...numbers) };
}

/** Runs the cases in turn, round after round, so that a slow spell of the machine falls on all. Answers by case. */
export async function alternate(rounds, cases, run) {
  const samples = cases.map(() => []);
  for (let round = 1; round <= rounds; round++) {
    console.error(`  round ${round} of ${rounds}`);
    for (const [n, each] of cases.entries()) samples[n].push(await run(each, round));
  }
  return samples;
}

/** Each ratio is taken within its round. */
export function ratio(samples, others) {
  return spread(samples.map((sample, round) => sample / others[round]));
}

export function number(value, digits = 0) {
  return value.toLocaleString("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits });
}

export function show({ median, least, most }, digits = 0) {
  return `${number(median, digits)} (${number(least, digits)} to ${number(most, digits)})`;
}

/** A figure beside what it should reach. The median decides. */
function aim(wording, reaches) {
  return (name, figure, bound) => ({ name, ...figure, aim: `${wording} ${bound}`, met: reaches(figure.median, bound) });
}

export const atLeast = aim("at least", (median, bound) => median >= bound);
export const atMost = aim("at most", (median, bound) => median <= bound);
export const above = aim("above", (median, bound) => median > bound);
export const under = aim("under", (median, bound) => median < bound);

export function printTable(heading, rows) {
  const lines = [heading, ...rows].map((cells) => cells.map(String));
  const widths = heading.map((_, n) => Math.max(...lines.map((cells) => cells[n]?.length ?? 0)));
  const text = lines.map((cells) => cells.map((cell, n) => cell.padEnd(widths[n] + 3)).join(""));
  console.log(`\n${text.map((line) => line.trimEnd()).join("\n")}`);
}

export function printAims(aims) {
  const rows = aims.map((each) => [each.name, show(each, 2), each.aim, each.met ? "met" : "MISSED"]);
  printTable(["", "Measured", "Aim", ""], rows);
}

export function printNotes(...notes) {
  console.log(`\n${notes.join("\n")}`);
}
