/** Makes a confirmed call as small and as plain as it can be while it still shows what it does. */
import { isJsonObject, type Json, type JsonObject } from "../../schemas/json.ts";
import { parseIntact } from "../lang/json/parse.ts";
import { writeJson } from "../lang/json/write.ts";
import type { Line } from "./call/call.ts";

/** Each try is one decision by the evaluator. */
const MOST_TRIES = 2000;

/** Without its workspace, `replay` would guess another. */
const KEPT = ["tool", "workspace"];
/** These are left out, or left as they are. */
const WHOLE = ["time", "cwd", "mode"];

/** `texts` are strings that may do in place of others, the plainest first. */
export function shrink(line: Line, stillShows: (line: Line) => boolean, texts: readonly string[]): Line {
  let tries = MOST_TRIES;

  /** `accepts` says whether the call still shows it with another value here. */
  function simplest(value: Json, accepts: (other: Json) => boolean, isTop = false): Json {
    if (Array.isArray(value)) return simplestList(value, accepts);
    if (!isJsonObject(value)) return plainer(value, texts).find(accepts) ?? value;
    let best = value;
    for (const key of Object.keys(value).filter((each) => !isTop || !KEPT.includes(each))) {
      const { [key]: member = null, ...without } = best;
      if (accepts(without)) best = without;
      else if (!isTop || !WHOLE.includes(key)) {
        const whole = best;
        best = { ...whole, [key]: simplest(member, (other) => accepts({ ...whole, [key]: other })) };
      }
    }
    return best;
  }

  function simplestList(list: readonly Json[], accepts: (other: Json) => boolean): Json {
    let best = list;
    for (let run = list.length; run > 0; run >>= 1) {
      for (let at = 0, failures = 0; at < best.length && failures < 20; ) {
        const without = best.toSpliced(at, run);
        if (accepts(without)) best = without;
        else [at, failures] = [at + run, failures + 1];
      }
    }
    for (const [at, item] of best.slice(0, 20).entries()) {
      const whole = best;
      best = whole.with(
        at,
        simplest(item, (other) => accepts(whole.with(at, other))),
      );
    }
    return best;
  }

  const accepts = (other: Json) => tries-- > 0 && stillShows(other as unknown as Line);
  // Leaving one thing out can make another needless.
  const once = (value: Json) => simplest(value, accepts, true) as JsonObject;
  return once(once(parseIntact(writeJson(line)))) as unknown as Line;
}

/** Values that read better, the best first. */
function plainer(value: Json, texts: readonly string[]): Json[] {
  if (typeof value === "number") {
    const near = [1, 100, 1e4, 1e7].flatMap((steps) =>
      [Math.floor, Math.ceil].map((round) => round(value * steps) / steps + 0),
    );
    return [1, ...near].filter((other) => Number.isFinite(other) && `${other}`.length < `${value}`.length);
  }
  if (typeof value !== "string" || value === "x") return [];
  const earlier = texts.slice(0, Math.max(0, texts.indexOf(value))).filter((text) => text !== "");
  const cut = value.length > 40 ? [value.slice(0, value.length >> 1).toWellFormed()] : [];
  const letters = ["x".repeat(value.length), value.replace(/[^ -~]/gu, "x")];
  return ["x", ...earlier, ...cut, ...letters].filter((other) => other !== value);
}
