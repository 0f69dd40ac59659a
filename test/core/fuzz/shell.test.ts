/** These lines are only ever parsed. What a shell would do with one is known from how it was put together. */
import fc from "fast-check";
import { expect, test } from "vitest";
import { writeJson } from "../../../src/lang/json/write.ts";
import { mutated, one, PATIENCE, repeated, runs, sequence } from "../../fuzzing.ts";
import { derive, judge, resourcesOf } from "../resources/calls.ts";

const singleQuoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
const doubleQuoted = (text) => `"${text.replace(/["\\$`]/g, "\\$&")}"`;

const escaped = (character) => (character === "\n" ? "'\n'" : `\\${character}`);
const numbered = (character) => `$'\\U${character.codePointAt(0).toString(16).padStart(8, "0")}'`;
const bare = (character) => (/\w/.test(character) ? character : escaped(character));
const continued = (character) => `${bare(character)}\\\n`;
const quoting = one(bare, bare, bare, singleQuoted, doubleQuoted, escaped, numbered, continued);

/** The ways to write a word so that a shell passes it on as it is. */
const spellings = (word) => sequence(...Array.from(word, (character) => quoting.map((quote) => quote(character))));

/** Each puts a line where the shell runs it. */
const PLACES = [
  ...["ls; @", "ls && @", "ls || @", "ls | @", "ls & @", "ls # note\n@", "( @ )", "{ @; }", "{ @; } 2>&1"],
  ...["if @; then ls; fi", "if ls; then ls; else @; fi", "while ls; do @; done", "for f in a; do @; done"],
  ...["case a in a) @;; esac", "f() { @; }; f", "ls $( @ )", 'ls "a$( @ )"', "ls <( @ )", "ls >$( @ )", "a=$( @ )"],
  ...["ls <<<$( @ )", "ls $(( $( @ ) ))", "a=( $( @ ) )", "[[ -n $( @ ) ]]", "for f in $( @ ); do ls; done"],
  ...[`ls \${a:-$( @ )}`, `ls "\${a/b/$( @ )}"`, `ls \${a[$( @ )]}`, "ls {a,$( @ )}", "case $( @ ) in a) ls;; esac"],
]
  .map((place) => (line) => place.replace("@", () => line))
  .concat(
    (line) => `ls \`${line.replace(/[\\`$]/g, "\\$&")}\``,
    (line) => `{ ls <<END${line.length}\n$( ${line} )\nEND${line.length}\n}`,
    (line) => `sh -c ${singleQuoted(line)}`,
    (line) => `env A=1 bash -ec ${doubleQuoted(line)}`,
    (line) => `eval ${singleQuoted(line)}`,
  );

const wrapper = one("", "", "A=1 ", ">log ", "env ", "timeout 5 ", "nice -n 1 ", "command ", "xargs ", "time ");
const lines = fc
  .tuple(sequence(wrapper, one("", "/bin/"), spellings("deploy"), " now"), fc.array(one(...PLACES), { maxLength: 4 }))
  .map(([command, places]) => places.reduce((line, place) => place(line), command));

test("a command is never overlooked, however it is spelt and wherever it is put", PATIENCE, () => {
  const isSeen = (line) => {
    expect(judge({ kind: "command", any: ["deploy"] }, line)).not.toBe(false);
    expect(judge({ kind: "command", all: ["ls"] }, line)).not.toBe(true);
  };
  fc.assert(fc.property(lines, isSeen), runs(300));
});

test("with analyze, a command that is not known always leaves one with no access", PATIENCE, () => {
  const isUnknown = (line) => {
    const resources = derive([{ kind: "command", from: "/line", analyze: true }], { line });
    expect(resources.some(({ kind, access }) => kind === "command" && access === undefined)).toBe(true);
  };
  fc.assert(fc.property(lines, isUnknown), runs(300));
});

test("quoted words are read as the program gets them, and are shown so that they read the same", PATIENCE, () => {
  const words = fc.array(repeated(one(..."ab $`'\"\\*?[]{},~#;&|<>()=!\n\té😀"), 4, "", 1), { maxLength: 3 });
  const written = words.chain((all) => fc.tuple(one(all), fc.tuple(...all.map(spellings))));
  const commandsOf = (line) => resourcesOf("command", line).filter(({ kind }) => kind === "command");
  const isRead = ([meant, spelt]) => {
    const commands = commandsOf(["ls", ...spelt].join(" "));
    expect(commands).toMatchObject([{ words: ["ls", ...meant] }]);
    expect(commandsOf(commands[0].value)).toEqual(commands);
  };
  fc.assert(fc.property(written, isRead), runs(300));
});

test("a damaged line yields resources that can be stored", PATIENCE, () => {
  const pieces = [
    ..."'\"`\\$(){}[]<>|&;#=*~!\n\0 😀",
    "$(",
    "${",
    "$((",
    "<<",
    "[[",
    "$'\\ud800'",
    "$'\\xff'",
    "$'\\c😀'",
  ];
  const isStorable = (line) => {
    const resources = resourcesOf("command", line);
    expect(JSON.parse(writeJson(resources))).toEqual(resources);
  };
  fc.assert(fc.property(mutated(lines, pieces), isStorable), runs(300));
});
