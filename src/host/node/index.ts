export { nodeFs } from "./fs.ts";
