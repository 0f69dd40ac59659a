// Draws calls a second as bars, from the benchmark's JSON:
//   npm run -s bench -- --json > results.json
//   npm run -s bench:chart results.json > docs/performance.svg
import { readFileSync } from "node:fs";
import { number } from "./figures.mjs";

const WIDTH = 760;
const ROW = 34;
const TOP = 40;
const BARS = { from: 290, to: 690, height: 20 };

/** A page that shows an image cannot be asked for its background, so these mid-tones are for both white and black. */
const INK = "#768390";
const FILLS = { countersign: "#2f81f7", floor: "#768390", peer: "#bf8700" };
const REMARKS = { countersign: "", floor: ": decides nothing", peer: ": keeps no state" };

const { calls } = JSON.parse(readFileSync(process.argv[2] ?? 0, "utf8"));
if (!calls) throw new Error("These results have no `calls`. Run the benchmark with --json, and with that part.");

const longest = Math.max(...calls.cases.map(({ calls_per_second }) => calls_per_second.most));
const x = (rate) => Math.round(BARS.from + (rate / longest) * (BARS.to - BARS.from));

function bar({ name, kind, calls_per_second: { median, least, most } }, row) {
  const y = TOP + row * ROW + ROW / 2;
  const box = `x="${BARS.from}" y="${y - BARS.height / 2}" width="${x(median) - BARS.from}" height="${BARS.height}"`;
  return `  <text x="${BARS.from - 12}" y="${y + 5}" text-anchor="end">${name}${REMARKS[kind]}</text>
  <rect ${box} rx="2" fill="${FILLS[kind]}" fill-opacity="0.7"/>
  <path d="M${x(least)} ${y - 4}v8m0 -4H${x(most)}m0 -4v8" fill="none" stroke="${INK}" stroke-width="1.5"/>
  <text x="${x(most) + 8}" y="${y + 5}" font-weight="600">${number(median)}</text>`;
}

const height = TOP + calls.cases.length * ROW + 36;
console.log(`<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" role="img" font-family="system-ui, sans-serif" font-size="14" fill="${INK}">
  <title>Calls a second</title>
  <text x="${BARS.from}" y="24" font-size="16" font-weight="600">Calls a second: medians, with their range</text>
${calls.cases.map(bar).join("\n")}
  <text x="${WIDTH / 2}" y="${height - 10}" font-size="13" text-anchor="middle">Countersign decides, consumes and records each call. An outcome rides on the next call. Only batches share a request.</text>
</svg>`);
