export { type MontyOptions, monty, type PythonInput, type PythonResult } from "../monty/tool.ts";
export { nodeFs } from "./fs.ts";
export { diskSessions } from "./sessions.ts";
