/** The names that Python has taken. */
const words = (text: string): ReadonlySet<string> => new Set(text.split(/\s+/));

export const KEYWORDS = words(`False None True and as assert async await break class continue def del elif else except
  finally for from global if import in is lambda nonlocal not or pass raise return try while with yield`);

const BUILT_IN = words(`abs all any bin bool bytes chr dict divmod enumerate filter float frozenset getattr hasattr hash
  hex id int isinstance iter len list map max min next oct open ord pow print range repr reversed round set setattr slice
  sorted str sum tuple type zip Path`);

export function isTaken(name: string): boolean {
  return KEYWORDS.has(name) || BUILT_IN.has(name) || /^__|^[A-Z]\w*(Error|Exception)$|^Exception$/.test(name);
}

/** `payments.transfer` is `payments_transfer`. */
export function pythonName(tool: string): string {
  return tool.replace(/\W/g, "_").replace(/^\d/, "_$&");
}
