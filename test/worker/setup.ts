/** Takes two costs out of the way in which the pinned Vitest pool wraps Durable Objects. No object behaves otherwise. */
import { DurableObject } from "cloudflare:workers";
import { afterAll } from "vitest";

// For every call to an object it imports the Worker again, which asks Node whether the file has changed.
const runner = globalThis.__vitest_mocker__.moduleRunner;
const load = runner.import;
const loaded = new Map();
runner.import = async (specifier) => {
  if (!loaded.has(specifier)) loaded.set(specifier, await load.call(runner, specifier));
  return loaded.get(specifier);
};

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
  runner.import = load;
  globalThis.Proxy = NativeProxy;
});
