import type { ChallengeID } from "../../schemas/ids.ts";
import { LIMITS } from "../../schemas/limits.ts";

/** The long polls that a ledger holds. They are lost with the object, and their callers simply ask again. */
export class Waiters {
  readonly #waiting = new Set<{ readonly challenge: ChallengeID; readonly wake: () => void }>();

  get full(): boolean {
    return this.#waiting.size >= LIMITS.waiters;
  }

  /** Resolves when the challenge changes, or after `ms`. */
  wait(challenge: ChallengeID, ms: number): Promise<void> {
    return new Promise((resolve) => {
      const wake = () => {
        clearTimeout(timer);
        this.#waiting.delete(waiter);
        resolve();
      };
      const timer = setTimeout(wake, ms);
      const waiter = { challenge, wake };
      this.#waiting.add(waiter);
    });
  }

  wake(challenge: ChallengeID): void {
    for (const waiter of this.#waiting) if (waiter.challenge === challenge) waiter.wake();
  }
}
