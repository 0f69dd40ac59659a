import { RELEASED_COMMITS, releasedCheckout } from "../released.ts";

/** Otherwise each file would build every release, all at the same time. */
export default function setup(): void {
  for (const commit of RELEASED_COMMITS) releasedCheckout(commit);
}
