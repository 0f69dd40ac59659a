/** What the settings entry runs: `countersign hook`, without the cost of loading the rest of the command line. */
import { answerEvent } from "./gate.ts";

void answerEvent(process.argv.slice(2));
