/** Takes two costs out of the way in which the pinned Vitest pool wraps Durable Objects. No object behaves otherwise. */
import { DurableObject } from "cloudflare:workers";
import { afterAll } from "vitest";

// For every call to an object it imports the Worker again, which asks Node whether the file has changed. Alarms go on
// after the last test, when Node no longer answers, so this stays in place, for all the files that share the runner.
const runner = globalThis.__vitest_mocker__.moduleRunner;
if (!Object.hasOwn(runner, "worker")) {
  const load = runner.import.bind(runner);
  runner.worker = undefined;
  runner.import = async (specifier) => {
    if (!specifier.endsWith("/src/worker/index.ts")) return load(specifier);
    runner.worker ??= await load(specifier);
    return runner.worker;
  };
}

// For every new object it puts one more proxy around the class's prototype, so that each is slower to make than the last.
const NativeProxy = Proxy;
const prototypes = new WeakSet();
globalThis.Proxy = new NativeProxy(NativeProxy, {
  construct(_, [target, handler]) {
    if (prototypes.has(target)) return target;
    const proxy = new NativeProxy(target, handler);
    if (Object.getPrototypeOf(target) === DurableObject.prototype) prototypes.add(proxy);
    return proxy;
  },
});

afterAll(() => {
  globalThis.Proxy = NativeProxy;
});
