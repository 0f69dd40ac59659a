import type { Summary } from "../../../../schemas/oversight.ts";
import { Outcome } from "../../../../schemas/vocabulary.ts";
import { counted } from "../../../core/counted.ts";
import { Time } from "./text.tsx";

export const OUTCOME_WORDS = { allow: "Allowed", confirm: "Asked", deny: "Denied" };
export const WOULD_WORDS = { confirm: "Would ask", deny: "Would deny" };
/** The least height of a bar that counts anything, in hundredths, so that one denial among thousands still shows. */
const SLIVER = 1.2;

/** Stacked bars. The content policy allows no inline style, so their sizes are attributes of SVG. */
export function Chart({ steps }: Pick<Summary, "steps">) {
  const totalOf = (outcome: Outcome) => steps.reduce((sum, step) => sum + step[outcome], 0);
  const top = roundUp(Math.max(...steps.map(({ allow, confirm, deny }) => allow + confirm + deny)));
  const said = Outcome.options
    .map((outcome) => `${OUTCOME_WORDS[outcome]}: ${counted(totalOf(outcome), "call")}`)
    .join(". ");

  return (
    <figure class="chart">
      <figcaption>
        {Outcome.options.map((outcome) => (
          <div>
            <span class={`dot ${outcome}`}>{OUTCOME_WORDS[outcome]}</span>
            <strong>{totalOf(outcome).toLocaleString("en")}</strong>
          </div>
        ))}
      </figcaption>
      <div class="scale" aria-hidden="true">
        {[top, top / 2, 0].map((mark) => (
          <span>{mark.toLocaleString("en", { notation: "compact" })}</span>
        ))}
      </div>
      <svg viewBox={`0 0 ${steps.length} 100`} preserveAspectRatio="none" role="img" aria-label={said}>
        {[0, 50, 100].map((y) => (
          <line x1="0" x2={steps.length} y1={y} y2={y} />
        ))}
        {steps.map((step, at) => (
          <Bar step={step} at={at} top={top} />
        ))}
      </svg>
      <div class="axis">
        <Time of={steps[0]?.start ?? ""} />
        <span>Now</span>
      </div>
    </figure>
  );
}

function Bar({ step, at, top }: { step: Summary["steps"][number]; at: number; top: number }) {
  let y = 100;
  const parts = Outcome.options
    .filter((outcome) => step[outcome] > 0)
    .map((outcome) => {
      const height = Math.max(SLIVER, (100 * step[outcome]) / top);
      y -= height;
      return <rect class={outcome} x={at + 0.14} width="0.72" y={y.toFixed(2)} height={height.toFixed(2)} />;
    });
  const counts = Outcome.options
    .map((outcome) => `${step[outcome]} ${OUTCOME_WORDS[outcome].toLowerCase()}`)
    .join(", ");
  return (
    <g>
      <title>{`From ${step.start.slice(0, 16).replace("T", " ")} UTC: ${counts}`}</title>
      {parts}
    </g>
  );
}

/** A round number with a whole half. */
function roundUp(most: number): number {
  const unit = 10 ** Math.floor(Math.log10(Math.max(1, most)));
  return ([2, 4, 6, 8, 10].find((times) => times * unit >= most) ?? 10) * unit;
}
