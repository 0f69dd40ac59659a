/**
 * Only for `await import()`. As it loads, the library asks for random bytes to blind its secrets with. Workers refuse
 * that outside a request, so it would go without, and the refusal's stack trace has V8 parse the whole script again.
 */
export { ed25519 } from "@noble/curves/ed25519.js";
