import { milliseconds } from "../../../schemas/primitives.ts";
import { type ChangedSettings, type Settings, SettingsChange } from "../../../schemas/tenants.ts";
import { readArgs, textOptions, WrongUse } from "../command.ts";
import { readOptions } from "../options.ts";
import { SERVICE_OPTIONS, serviceHelp, withService } from "../service.ts";
import { printError, printResult, table } from "../terminal.ts";

export const help = `Usage: countersign settings [--lease DURATION] [--approval-url URL] [--audit-retention DURATION] [--alerts JSON]

Changes the settings that are given, and prints them all. The value "default" puts a default back.

  --lease DURATION            How long a tenant-wide change may take to take effect everywhere (default 10s)
  --approval-url URL          Your own page for a challenge, with {id} for the challenge's id
  --audit-retention DURATION  How long the log keeps an event, such as 400d (default: for ever). Older ones
                              are dropped, which cannot be undone
  --alerts JSON               Thresholds, such as '{"denials_per_minute": 60, "budget_percent": 80}'
  --yes                       Accept a retention of under a day
  --json                      Print JSON

${serviceHelp("admin")}`;

const SETTINGS = textOptions("lease", "approval-url", "audit-retention", "alerts");
const OPTIONS = { ...SERVICE_OPTIONS, ...SETTINGS, yes: { type: "boolean" } } as const;

export async function run(args: string[]): Promise<void> {
  const { values } = readArgs(args, OPTIONS);
  const given = (name: keyof typeof SETTINGS, form?: "json") =>
    values[name] === "default"
      ? ([`--${name}`, "null", "json"] as const)
      : ([`--${name}`, values[name], form] as const);
  const change = readOptions(SettingsChange, {
    lease: given("lease"),
    approval_url: given("approval-url"),
    audit_retention: given("audit-retention"),
    alerts: given("alerts", "json"),
  });
  // 6m reads as six months, and would empty the log within a minute.
  if (change.audit_retention && milliseconds(change.audit_retention) < milliseconds("1d") && !values.yes)
    throw new WrongUse(
      "--audit-retention is under a day (m is minutes), and older events go for good. Add --yes if you mean it.",
    );
  const settings = await withService<Settings & Partial<ChangedSettings>>("admin", values.data, (admin) =>
    Object.keys(change).length > 0 ? admin.changeSettings(change) : admin.getSettings(),
  );

  for (const warning of settings.warnings ?? []) printError(`Warning: ${warning}`);
  const { lease, approval_url = "the console", audit_retention = "for ever", alerts } = settings;
  const rows = Object.entries({ lease, approval_url, audit_retention, ...alerts });
  const effect = settings.effective_at ? [`In effect everywhere from ${settings.effective_at}.`] : [];
  printResult(values, settings, [...table(rows.map(([name, value]) => [name, String(value)])), ...effect]);
}
