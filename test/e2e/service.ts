/** `#service` in Node: a real server, over loopback. */
import { inject } from "vitest";

export const { url, rootKey } = inject("server");
export const send = fetch;
