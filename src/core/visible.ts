/**
 * Control characters, the invisible ones that reorder or hide text, and every separator but the plain space. Other
 * spaces look like that one, and a shell does not part words at them.
 */
export const UNSEEN = /(?! )[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/gu;

/** Spells out unseen characters as JSON does, so that JSON text stays JSON and keeps its value. */
export function visible(text: string): string {
  const spell = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(UNSEEN, (character) => character.split("").map(spell).join(""));
}
