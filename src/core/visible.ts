/** Which characters of a text could mislead its reader, and so are spelled out on every screen. */

/**
 * Control characters, the invisible ones that reorder or hide text, and every separator but the plain space. Other
 * spaces look like that one, and a shell does not part words at them.
 */
const INVISIBLE = /(?! )[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/u.source;

const JAPANESE = /[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{sc=Hangul}\uff01-\uff60]/u.source;
/** A letter or a mark of a script whose spelling needs joiners: Arabic and Syriac, and those from Devanagari to Sinhala. */
const JOINING = /(?=[\p{L}\p{M}])[\u0620-\u077f\u0900-\u0dff]/u.source;
const PICTURE = /\p{Extended_Pictographic}/u.source;

/** Where such a character is ordinary writing. Each stands alone, so that no run of them can carry a hidden text. */
const ORDINARY = [
  // Before a `#`, a space that is none would make the rest of a command look like a comment.
  `(?:(?<=${JAPANESE}\\u3000{0,16})|(?=\\u3000{1,16}${JAPANESE}))\\u3000(?!\\u3000{0,16}#)`,
  String.raw`(?<=\d)[\u00a0\u202f](?=[\d%€$])|(?<=«)[\u00a0\u202f](?=\p{L})|(?<=\p{L})[\u00a0\u202f](?=[!?:;»])`,
  `(?<=${JOINING})[\\u200c\\u200d](?=${JOINING}|[ .,\\n])`,
  `(?<=${PICTURE}[\\ufe0f\\p{Emoji_Modifier}]?)\\u200d(?=${PICTURE})`,
  `(?<=${PICTURE})[\\ufe0e\\ufe0f]|(?<=[\\d#*])\\ufe0f(?=\\u20e3)`,
  String.raw`(?<=\p{sc=Han})[\ufe00-\ufe02\u{e0100}-\u{e0120}]`,
];

export const UNSEEN = new RegExp(`(?=${INVISIBLE})(?!${ORDINARY.join("|")}).`, "gsu");

const EVERY_INVISIBLE = new RegExp(INVISIBLE, "gu");

/** Spells out unseen characters as JSON does, so that JSON text stays JSON and keeps its value. */
export function visible(text: string): string {
  return text.replace(UNSEEN, spelled);
}

/** The same for a text that may be cut anywhere, which can part a character from the letters that made it ordinary. */
export function strictlyVisible(text: string): string {
  return text.replace(EVERY_INVISIBLE, spelled);
}

function spelled(character: string): string {
  return Array.from(character.split(""), (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`).join("");
}
