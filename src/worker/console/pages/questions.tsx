/** Which rules ask most, what people answer, and what `suggest` proposes from the latest records. */
import type { Child } from "hono/jsx";
import type { RecordLine } from "../../../../schemas/records.ts";
import type { Countersign } from "../../../client/index.ts";
import { counted } from "../../../core/counted.ts";
import { answerOf, type PastCall } from "../../../core/player.ts";
import { draftOf } from "../../../core/release/difference.ts";
import type { ReleaseDraft } from "../../../core/release/release.ts";
import { type Proposal, type Suggestions, suggest } from "../../../core/suggest/suggest.ts";
import { type Questions, Survey } from "../../../core/suggest/survey.ts";
import { effectText, scopeText, shareApproved, waitText, whyNothing } from "../../../core/suggest/words.ts";
import { Empty, Notice, Rows, titled, Unpublished } from "../parts/blocks.tsx";
import { Code, Codes, Text, TextIn } from "../parts/text.tsx";
import { get, unlessMissing } from "../visit.ts";
import { Rule } from "./policy.tsx";

/** What one request has the time and the memory for. A page of records holds up to 4 MiB. */
const MOST_RECORDS = 500;
const MOST_PAGES = 5;

export const questionPages = [
  get("/questions", ["admin", "auditor"], async ({ api, key }) => {
    const page = (...parts: Child[]) => titled("Questions", ...parts);
    if (!key.roles.includes("records")) {
      return page(<Empty title="This page reads the arguments of calls">It needs a key with the role records.</Empty>);
    }
    const [registry, policy] = await Promise.all([unlessMissing(api.getRegistry()), unlessMissing(api.getPolicy())]);
    if (!registry || !policy) return page(<Unpublished />);
    const { records, isAll } = await latestRecords(api);
    if (records.length === 0) {
      return page(<Empty title="No call is recorded">A policy keeps calls only if it has the setting record.</Empty>);
    }

    const suggestions = suggestFrom(draftOf(registry, policy), records);
    const { questions, proposals, withheld, replayed } = suggestions;
    // That the latest calls did not use something says little.
    const shown = proposals.filter(({ kind }) => isAll || kind !== "removal");
    return page(
      <p class="muted">{scopeText(suggestions)} Each is decided again by the active rules.</p>,
      !isAll && <Notice tone="confirm">These are only the latest calls. An earlier one may have been rejected.</Notice>,
      <Rows
        rows={questions.map((each) => <Asker of={each} />)}
        empty={<Empty title="No rule asks about any of them" />}
      />,
      <h2>Proposals</h2>,
      shown.length === 0 && <p class="muted">{whyNothing(suggestions)}</p>,
      shown.map((proposal) => <ProposalCard of={proposal} replayed={replayed} />),
      withheld.map(({ title, reason }) => <TextIn tag="p" class="muted">{`Withheld: ${title}. ${reason}`}</TextIn>),
      <p class="muted">
        Nothing here changes the policy. For proposals from every record, with their tests, run{" "}
        <code>countersign audit records | countersign suggest - --config countersign.yaml</code>.
      </p>,
    );
  }),
];

/** The latest records, in the order in which they were made. */
async function latestRecords(api: Countersign) {
  const records: RecordLine[] = [];
  let cursor: string | undefined;
  for (let pages = 0; pages < MOST_PAGES && records.length < MOST_RECORDS; pages++) {
    const page = await api.listRecords({ order: "desc", limit: MOST_RECORDS - records.length, cursor });
    records.push(...page.items);
    cursor = page.cursor;
    if (cursor === undefined) break;
  }
  return { records: records.reverse(), isAll: cursor === undefined };
}

function suggestFrom(draft: ReleaseDraft, records: readonly RecordLine[]): Suggestions {
  const survey = new Survey({ ...draft, tools: draft.tools.map(({ digest: _, ...tool }) => tool) }, draft);
  const sessions = new Map<string, PastCall["session"]>();
  for (const record of records) {
    const { subject, intent, mode, interactive, assurance, auth_methods, workspace } = record;
    const { tool, arguments: args, arguments_json, facts, provenance, capabilities, cwd, roots, influence } = record;
    const claims = { subject, intent, mode, interactive, assurance, auth_methods, workspace };
    const session = sessions.get(record.session) ?? { claims };
    sessions.set(record.session, session);
    const call = { tool, arguments: args, arguments_json, facts, provenance, capabilities, cwd, roots };
    survey.add({ session, call, influence, now: Date.parse(record.time), outcome: "succeeded", ...answerOf(record) });
  }
  return suggest(survey);
}

function Asker({ of: questions }: { of: Questions }) {
  const { rule, asked, approved, rejected } = questions;
  const [share, wait] = [shareApproved(questions), waitText(questions)];
  return (
    <li class="stack tight">
      <p class="spread">
        <strong>{rule ?? "The session's mode"}</strong>
        <span>{counted(asked, "question")}</span>
      </p>
      <p class="muted">
        {share ? `${share} yes: ${approved} approved, ${rejected} rejected.` : "Nobody has answered one."}
        {wait && ` The median wait is ${wait}.`}
      </p>
    </li>
  );
}

function ProposalCard({ of: proposal, replayed }: { of: Proposal; replayed: Suggestions["replayed"] }) {
  const { title, evidence, unused, rules, after } = proposal;
  return (
    <section class="card stack">
      <h3>{title}</h3>
      {evidence.map(({ text, calls, sessions, caution }) => (
        <p>
          <Code>{text}</Code>{" "}
          <span class="muted">{`${counted(calls, "approved call")} in ${counted(sessions, "session")}.`}</span>{" "}
          {caution && <Text>{caution}</Text>}
        </p>
      ))}
      {unused.length > 0 && (
        <p class="line">
          Never used: <Codes of={unused} />
        </p>
      )}
      {rules.length > 0 && <Rows rows={rules.map((rule) => <Rule of={rule} />)} empty={null} />}
      <p class="muted">{effectText(replayed, after)}</p>
    </section>
  );
}
