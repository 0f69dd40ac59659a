/** The answers that are not JSON. */
export const NOTE = "text/plain; charset=utf-8";
export const JSON_LINES = "application/jsonl; charset=utf-8";
