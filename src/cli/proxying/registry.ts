import type { Countersign, ToolDefinition } from "../../client/index.ts";
import type { Registry } from "../../mcp/catalog.ts";
import { ignoring } from "../command.ts";
import { PROXY_LIMITS } from "./limits.ts";

/** The proxy's copy of the active registry. It is read again only when the release has changed. */
export class RegistryCopy {
  readonly #countersign: Countersign;
  readonly #prefix: string;
  readonly #failsOpen: (error: unknown) => boolean;
  #release: number | undefined;
  #tools: ReadonlyMap<string, ToolDefinition> | undefined;
  #takesOthers: Promise<boolean> | undefined;
  #onChange: (() => void) | undefined;

  constructor(countersign: Countersign, prefix: string, failsOpen: (error: unknown) => boolean) {
    this.#countersign = countersign;
    this.#prefix = prefix;
    this.#failsOpen = failsOpen;
  }

  async get(isFresh: boolean): Promise<Registry> {
    const definition = (name: string) => this.#tools?.get(name);
    try {
      if (isFresh || !this.#tools) await this.#refresh();
      if (isFresh) this.#takesOthers = undefined;
      return { definition, takesOthers: () => (this.#takesOthers ??= this.#probe()) };
    } catch (error) {
      if (!this.#tools || !this.#failsOpen(error)) throw error;
      return { definition, takesOthers: async () => true, isStale: true };
    }
  }

  /** Calls `onChange` after each release that may have changed what is offered, once the registry has been used. */
  watch(onChange: () => void): void {
    this.#onChange = onChange;
    const check = async () => {
      if (this.#tools) await this.#refresh().catch(() => {});
      setTimeout(check, PROXY_LIMITS.release_ms).unref();
    };
    void check();
  }

  async #refresh(): Promise<void> {
    // An earlier version of the service does not say, so its registry is read each time.
    const release = (await this.#countersign.getActiveRelease().catch(ignoring("not_found")))?.release;
    if (this.#tools && release !== undefined && release === this.#release) return;
    const { tools = [] } = (await this.#countersign.getRegistry().catch(ignoring("not_found"))) ?? {};
    const hasChanged = this.#tools !== undefined && release !== this.#release;
    [this.#release, this.#takesOthers] = [release, undefined];
    this.#tools = new Map(tools.map((tool) => [tool.name, tool]));
    if (hasChanged) this.#onChange?.();
  }

  /** No tool can have this name, and only a ceiling that covers the whole prefix covers it. */
  async #probe(): Promise<boolean> {
    try {
      return (await this.#countersign.evaluate({ tool: `${this.#prefix}*`, arguments: {} })).outcome === "allow";
    } catch (error) {
      this.#takesOthers = undefined;
      if (this.#failsOpen(error)) return true;
      throw error;
    }
  }
}
