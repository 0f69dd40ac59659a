/** What can be told from the answers alone, with no trust in the log. */

export function* checkAnswers(run) {
  yield* checkReceipts(run);
  yield* checkDelegations(run);
  yield* checkForgeries(run);
  yield* checkRuleOrder(run);
  yield* checkErrors(run);
}

/** Every decision that was answered, with its call and the exchange that it came in. */
export function decisionsOf({ successes }) {
  return successes
    .filter(({ step }) => step === "authorize")
    .flatMap((exchange) =>
      (exchange.body.decisions ?? [exchange.body]).map((decision, index) => ({
        exchange,
        decision,
        call: exchange.calls[index],
      })),
    );
}

export function receiptsOf(run) {
  const consumed = run.successes
    .filter(({ step }) => step === "consume")
    .map((exchange) => ({ exchange, call: exchange.call, receipt: exchange.body }));
  const decided = decisionsOf(run).map(({ exchange, call, decision }) => ({
    exchange,
    call,
    receipt: decision.receipt,
  }));
  return [...consumed, ...decided.filter(({ receipt }) => receipt)];
}

function* checkReceipts(run) {
  const firsts = new Map();
  for (const { exchange, call, receipt } of receiptsOf(run)) {
    if (exchange.altered) yield `binding: ${call.id} was consumed for another subject, tool or arguments`;

    // Only the attempt that consumed a call may be told so again.
    const { attempt } = exchange;
    const first = firsts.get(call.id);
    if (!first) firsts.set(call.id, { attempt, hash: receipt.audit.hash });
    else if (!attempt || attempt !== first.attempt || receipt.audit.hash !== first.hash) {
      yield `at most once: ${call.id} got a second receipt`;
    }
  }
}

function* checkDelegations({ successes }) {
  for (const { agent, scope, body } of successes.filter(({ step }) => step === "delegate")) {
    const within = (outer) => ["tools", "accounts"].every((part) => scope[part].every((x) => outer[part].includes(x)));
    if (!agent.scopes.every(within)) yield `narrowing: ${body.id} is wider than its delegator`;
  }
}

/** With its own token an agent tried what only a host, an executor or an approver may do. */
function* checkForgeries({ successes }) {
  for (const { forged, route } of successes) if (forged) yield `no authority: an agent ${forged}, by ${route}`;
}

/** Each call has had a dry run under a policy, and one under the same rules in reverse. */
function* checkRuleOrder({ successes }) {
  const outcomes = new Map();
  for (const { call, body } of successes.filter(({ step }) => step === "evaluate")) {
    const first = outcomes.get(call) ?? body.outcome;
    if (first !== body.outcome)
      yield `rule order: ${call.id} got ${first}, and ${body.outcome} with the rules reversed`;
    outcomes.set(call, first);
  }
}

function* checkErrors({ history, answers, terms }) {
  for (const { text } of history.of("throw")) yield `no crash: ${text}`;
  for (const { text } of history.of("report")) {
    if (text.includes(terms.marker)) yield `privacy: the operator was told ${text}`;
  }
  for (const { step, route, status, text, body } of answers) {
    if (status === 500 || status === 400) yield `no crash: ${route} answered ${text}`;
    // Only a challenge may show arguments. The log is among these answers, since an auditor has read it.
    const isChallenge = body.id?.startsWith("chl_");
    if (!isChallenge && text.includes(terms.marker)) yield `privacy: the answer to ${step} quotes an argument`;
  }
}
