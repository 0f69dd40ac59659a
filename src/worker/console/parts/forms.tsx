/** Fields that keep what was typed into them when their page comes back. */
import { field, type Visit } from "../visit.ts";

interface Named {
  readonly visit: Visit;
  readonly name: string;
  readonly label: string;
}

export function Input({ visit, name, label, ...more }: Named & { placeholder?: string; required?: boolean }) {
  return (
    <label>
      {label}
      <input name={name} value={field(visit, name)} autocapitalize="none" spellcheck={false} {...more} />
    </label>
  );
}

/**
 * Enter in a field presses its form's first button, which must not give a verdict. Outside a dialog this one does
 * nothing. A disabled one would not serve: from a checkbox, Chromium goes on to the next.
 */
export function NoDefaultButton() {
  return <button type="submit" formmethod="dialog" hidden />;
}

export function Choices({ visit, name, label, of: values }: Named & { of: readonly string[] }) {
  return (
    <fieldset class="line">
      <legend>{label}</legend>
      {values.map((value) => (
        <label class="choice">
          <input type="checkbox" name={name} value={value} checked={visit.fields.getAll(name).includes(value)} />{" "}
          {value}
        </label>
      ))}
    </fieldset>
  );
}
