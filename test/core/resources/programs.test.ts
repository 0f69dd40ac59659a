/** What the table of programs makes of one command: its access, and the files that it reads and writes. */
import { describe, expect, test } from "vitest";
import { WILD } from "../../../src/lang/glob.ts";
import { derive } from "./calls.ts";

const analyzed = (line: string) => derive([{ kind: "command", from: "/line", analyze: true }], { line });
const accesses = (line: string) => analyzed(line).flatMap(({ kind, access }) => (kind === "command" ? [access] : []));

/** Such as `read a.ts, write out`, with paths in the workspace relative to it. */
function files(line: string): string {
  const shown = (value = "?") => value.replace(/^\/w(\/|$)/, "").replaceAll(WILD, "*") || ".";
  const named = analyzed(line).filter(({ kind }) => kind !== "command");
  return named.map(({ kind, access, value }) => `${access ?? kind} ${shown(value)}`).join(", ");
}

/** One command on each line. */
const lines = (text: TemplateStringsArray) => text.raw.join("").trim().split(/\n\s*/);

describe("a known form", () => {
  test.each([
    ["cat -n a b", "read a, read b"],
    ["head -20 a", "read a"],
    ["tail -n +5 -- -a", "read -a"],
    ["nl -ba a | sed -n '10,20p'", "read a"],
    ["wc -l *.py", "read *.py"],
    ["cut -d: -f1 a | sort -k2,2 -t, | uniq -c | tr -d x", "read a"],
    ["diff -u a b", "read a, read b"],
    ["grep -nE -A3 'a|b' a", "read a"],
    ["grep -e /x -f patterns a", "read patterns, read a"],
    ["grep -rn x --include='*.py' src", "read src/**/*.py, read src"],
    ["rg -n -t py -g '!dist' x", "read ."],
    ["rg --files -g '*.json' src", "read src"],
    ["sed -n '/def a/,/return/p' a", "read a"],
    ["sed -E -e 's|/a|/b|g' -e '$d' a", "read a"],
    ["awk -F, 'NR > 1 { print $2 }' a", "read a"],
    [`awk '{ print $1 " -> " $2 "|" }' a`, "read a"],
    ["jq -r --arg k /v .env.key a", "read a"],
    ["yq .spec.key a", "read a"],
    ["ls -la src/*.ts", "read src"],
    ["tree -L 2", "read ."],
    ["find src -type f -name '*.key' -not -path '*/x/*'", "read src"],
    ["fd -H -e ts x src", "read src"],
    ["find src -name '*.py' -exec grep -l /x {} +", "read src, read src/**/*.py"],
    ["find . \\( -name '*.c' -o -name '*.h' \\) -print0 | xargs -0 wc -l", "read ., read **/*.c, read **/*.h"],
    ["tar -tzf a.tgz", "read a.tgz"],
    ["tar tvf a.tar", "read a.tar"],
    ["unzip -l a.zip", "read a.zip"],
    ["git status -sb && git log --oneline -5 && git branch -a", "read ."],
    ["git -C sub --no-pager diff --stat", "read sub"],
    ["git show HEAD:a", "read ., read a, read HEAD:a"],
    ["git config user.name", "read ."],
    ["git apply --check a.patch", "read ., read a.patch"],
    ["node -v; python3 --version; git version; which cc; date +%F; echo /etc/passwd $?", ""],
    ["LC_ALL=C timeout 5 /usr/bin/sort a", "read a"],
  ])("%s only reads: %s", (line, expected) => {
    expect(new Set(accesses(line))).toEqual(new Set(["read"]));
    expect(files(line)).toBe(expected);
  });

  test.each([
    ["sed -i 's/a/b/' a", "write a"],
    ["sed -ni.bak p a", "write a.bak, write a"],
    ["sed -i '' 1d a", "write a"],
    ["sed --in-place 1d a", "write a"],
    ["sort -o out a", "write out, read a"],
    ["sort -uoout a", "write out, read a"],
    ["sort --output=out a", "write out, read a"],
    ["uniq a out", "read a, write out"],
    ["xxd a out", "read a, write out"],
    ["tee -a out", "write out"],
    ["mkdir -p a/b", "write a/b"],
    ["touch a", "write a"],
    ["cp config .git", "write .git, write .git/config, read config"],
    ["git add a", "write ., read a"],
  ])("%s writes: %s", (line, expected) => {
    expect(accesses(line)).toEqual(["write"]);
    expect(files(line)).toBe(expected);
  });
});

describe.each([
  [
    "writes or deletes what is not derived",
    lines`
      sed 'w out' a
      sed -n '1W out' a
      sed 's/a/b/w out' a
      sed 's/a/b/gw out' a
      sed -e p -e '1{w out' -e '}' a
      sed -i'../*' p a
      sed --in p a
      awk '{ print > "out" }' a
      awk '{ printf "x" >> "out" }' a
      awk '/"/ { print > "out" } /"/' a
      awk '{ print "\"" > "out" }' a
      awk -i inplace 1 a
      gawk -o out 1
      gawk --dump-variables 1
      find . -delete
      find . -fprint out
      find . -fprint0 out
      find . -fprintf out %p
      find . -fls out
      sort --out=x a
      sort -T /tmp a
      tree -o out
      tree -Lo 1 out
      tree -R -H . -L 1
      file -C -m a
      xxd -r a out
      base64 -o out a
      yq -i .a a
      tar -xf a.tar
      tar xf a.tar -t
      tar -tf a.tar --index-file=out
      unzip a.zip
      unzip a.zip -l
      cp -r a b
      cp -s a b
      cp -l a b
      cp -t /etc a
      cp --parents a b
      mkdir -m 777 a
      date -s now
      date 01010000
      hostname other
      rm a
      mv a b
      git diff --output=out
      git log --out=out
      git apply a.patch
      git apply --stat --apply a.patch`,
  ],
  [
    "runs a program",
    lines`
      sed e a
      sed '1e id' a
      sed 's/a/id/e' a
      sed 's/a/id/ge' a
      sed ':a;e id' a
      sed -f script a
      sed --expression='e id' a
      sed -n p a -e 'e id'
      awk 'BEGIN { system("id") }'
      awk '{ print | "sh" }' a
      awk 'BEGIN { "id" | getline }'
      awk '@load "x"'
      awk -f script a
      find . -exec rm {} +
      find . -name '*.py' -exec sed -i 1d {} +
      find . -name '*.py' -exec cat {} + -delete
      find . -name '*.py' -exec sh -c id {} +
      find . -execdir cat {} +
      find . -ok cat {} +
      fd -x id
      fd -HX id
      fd --exec-batch=id
      xargs id
      sort --compress-program=sh a
      sort --compress sh a
      rg --pre sh x
      rg --pre=sh x
      rg --hostname-bin=sh x
      rg -nz x
      tar -tf a.tar -I sh
      tar -tf a.tar --checkpoint-action=exec=id
      tar -tf a.tar --to-command=sh
      strings @options
      printf -v 'a[$(id)]' x
      test -v 'a[$(id)]'
      git -c core.pager=sh log
      git -c alias.x=!id x
      git --config-env=core.pager=X log
      git --exec-path=. status
      git --git-dir=x status
      git -p log
      git diff --ext-diff
      git diff --ext
      git show --textconv
      git cat-file --filters HEAD:a
      git grep -Osh x
      git grep --open-files-in-pager=sh x
      git log --show-signature
      git log --format=%GG
      git branch --format='%(signature)'
      git for-each-ref --format='%(signature)'
      git tag -v a
      git status --help
      GIT_EXTERNAL_DIFF=sh git diff
      GIT_PAGER=sh git log
      RIPGREP_CONFIG_PATH=a rg x
      PATH=. ls
      LD_PRELOAD=a.so ls
      env -S 'sh x' ls
      ./ls
      sudo ls
      node --version a.js
      cargo --version`,
  ],
  [
    "sends or changes history",
    lines`
      tar -tf host:a.tar
      curl https://example.com
      git fetch
      git ls-remote origin
      git remote show origin
      git remote add a b
      git remote -v update
      git branch a
      git branch -vD a
      git branch --set-upstream-to=a
      git tag a
      git tag -d a
      git stash
      git stash drop
      git reflog expire --all
      git reflog delete a
      git worktree remove a
      git config user.name a
      git config --unset user.name
      git commit -m a`,
  ],
  [
    "may print a secret that it does not name",
    lines`
      grep -r x .
      grep -nR x src
      grep --rec x .
      grep -d recurse x .
      grep -r --include='*' x .
      grep -r --include='*.py' --exclude=a x .
      rg --hidden x
      rg -uu x
      rg -. x
      rg -g '.env*' x
      rg -L x
      diff -r a b
      diff . empty
      git diff --no-index a b
      git grep --untracked x
      git grep --no-index x
      git stash show -u
      git add -f a
      git config --list
      sed 'r /etc/passwd' a
      sed 'R /etc/passwd' a
      awk 'BEGIN { getline < "/etc/passwd" }'
      awk 'BEGIN { print ENVIRON["KEY"] }'
      awk 'BEGIN { ARGV[1] = ".env"; ARGC = 2 } 1'
      jq -n env
      jq -n '$ENV.KEY'
      jq -n --rawfile a .env '$a'
      jq -f filter a
      yq 'load(".env")' a
      wc --files0-from=a
      sort --files0-from=a
      du --files0-from=a
      md5sum -c a
      file -f a
      date -f a
      find -files0-from a
      find . -exec cat {} +
      find . -name '*.py' -o -exec cat {} +
      find . -not -name '*.py' -exec cat {} +
      find . -name '*.json' -exec cat {} +
      find . -print0 -name '*.py' | xargs -0 cat
      find . -name '*.py' -printf .env | xargs cat
      find . -name '*.py' -print0 | xargs -0 cat < list
      find . -name '*.py' | xargs cat
      env
      set
      export
      printenv
      ps eww
      echo $KEY
      cat <<< $KEY
      for x in $KEY; do echo $x; done`,
  ],
  [
    "has a word that could become an option",
    lines`
      sort *
      sed p *
      rg x *.py
      grep x *.py
      find *
      git diff *
      git log $X
      sort "$X"
      sort {-o,out,--compress-program=sh} a
      uniq src/*`,
  ],
])("what %s has no access:", (_, table) => {
  test.each(table)("%s", (line) => expect(accesses(line)).toContain(undefined));
});

test.each(["PATH=.; ls", "export GIT_DIR=x; git status", "alias ls=id; ls", "ls() { id; }; ls", "hash -p x ls; ls"])(
  "no program is known in %s",
  (line) => expect(accesses(line).at(-1)).toBeUndefined(),
);

test("after a cd that may have failed, a file is judged under each directory", () => {
  expect(files("cd src; cat a")).toBe("read src, read a, read src/a");
  expect(files("cd src && cat a")).toBe("read src, read src/a");
});

test("without analyze, no command has an access and every word is an operand", () => {
  expect(derive([{ kind: "command", from: "/line" }], { line: "grep x a" })).toEqual([
    { kind: "command", value: "grep x a", words: ["grep", "x", "a"] },
    { kind: "operand", value: "/w/x" },
    { kind: "operand", value: "/w/a" },
  ]);
});
