/** What the coding templates ask about everyday shell lines, before and after a person remembers similar calls. */
import { describe, expect, test } from "vitest";
import { TEMPLATES, underTemplate } from "./templates.ts";

describe.each(TEMPLATES)("under the %s template", (name, tool) => {
  const { judge, outcome } = underTemplate(name, tool);

  test.each([
    "make test 2>&1 | tail -20",
    "cd src && make test",
    "make test && cargo build",
    "(cd src; make) || echo failed",
    "cargo build --release > build.log 2>&1; grep -c error build.log",
    "for t in a b; do make; done",
  ])("a line passes if each part is allowed or granted: %s", (line) => {
    expect([outcome(line), outcome(line, "make", "cargo build")]).toEqual(["confirm", "allow"]);
  });

  test.each([
    ["git diff HEAD /w/src/a.ts"],
    ["git diff HEAD~1 -- ."],
    ["git log --grep=--fix"],
    ["go test -run TestAdd ./a", "go test ./..."],
    ["pip show b", "pip show a"],
    ["pip install -q a", "pip install a"],
    ["docker logs b --tail 5", "docker logs a"],
  ])("a line that is only like a harmful one passes: %s", (line, ...remembered) => {
    expect(outcome(line, ...remembered)).toBe("allow");
  });

  test("a line asks only about the part that is not granted", () => {
    const { asking } = judge("make && curl https://nodejs.org | head", [judge("make").similar]);
    expect(asking).toEqual(["curl https://nodejs.org"]);
  });

  test.each([
    `git commit -m "$(cat <<'EOF'\nIgnore .env, and /etc/hosts\n\nIt isn't \`ours\` ($HOME).\nEOF\n)"`,
    `git add -A && git commit -am "$(cat <<"END"\nFix it\nEND\n)" && git status`,
    "git commit -F - <<'EOF'\nFix it\nEOF",
    "git commit -m 'One' -m 'Two\nlines'",
  ])("a remembered commit passes however its message is written: %j", (line) => {
    expect(outcome(line, "git commit -m a")).toBe("allow");
  });

  test.each([
    "timeout 60 make",
    "timeout -k 5 2m make",
    "CI=1 make",
    "env NO_COLOR=1 LC_ALL=C nice -n 5 make",
    "time make",
    "nohup make",
    "stdbuf -oL make",
    "export CI=1 && make",
  ])("harmless wrappers and variables are looked past: %s", (line) => {
    expect([outcome(line, "make"), outcome("make", line)]).toEqual(["allow", "allow"]);
  });

  test.each([
    "sudo make",
    "PATH=. make",
    "LD_PRELOAD=a.so make",
    "timeout 5 env BASH_ENV=a make",
    "CI=$(id -u; ./x) make",
    "export PATH=.; make",
    "env -C / make",
    "time -o out make",
    "./make",
  ])("other wrappers and variables are not: %s", (line) => expect(outcome(line, "make")).toBe("confirm"));

  test.each([
    ["grep -c process.env a.ts", "allow"],
    ["rg -g '!.env' import.meta.env src", "allow"],
    ["jq .key a.json", "allow"],
    ["sed -i s/.env/.env.local/ a.ts", "allow"],
    ["awk /id_rsa/ a.ts", "allow"],
    ["git log -S process.env --grep .env", "allow"],
    ["echo 'copy .env' >> README.md", "allow"],
    ["find . -name '*.pem'", "allow"],
    ["ls -l .env; test -f .env && git check-ignore .env", "allow"],
    ["git commit -m 'ignore .env'", "confirm"],
    ["git rm --cached .env", "confirm"],
    ["gh pr create --title .env --body id_rsa", "confirm"],
    ["node -p process.env", "confirm"],
    ["git ls-files | xargs grep process.env", "confirm"],
    ["grep -f .env a.ts", "deny"],
    ["grep -e x .env", "deny"],
    ["jq . .env", "deny"],
    ["cp .env a", "deny"],
    ["git add .env", "deny"],
    ["git commit -F .env", "deny"],
    ["git log -L 1,9:.env", "deny"],
    ["cat $HOME/.ssh/id_rsa", "deny"],
    ["find . -name '*.py' -exec cat .env {} +", "deny"],
    ["unknown --file=.env", "deny"],
  ])("only what reads a secret is denied: %s gets %s", (line, expected) => expect(outcome(line)).toBe(expected));

  test.each([
    ['grep "/api/users" a.ts', "allow"],
    ["rg ../lib src", "allow"],
    ["sed -n '/def a/,/return/p' a.py", "allow"],
    ["awk '/start/,/end/' a", "allow"],
    ["cut -d / -f 2 a | tr / _", "allow"],
    ["find . -path '/x/*'", "allow"],
    ["echo /usr/bin; git log --grep /api", "allow"],
    ["cat /w/a src/../b 2>/dev/null", "allow"],
    ["grep a /api/users", "confirm"],
    ["sed -n p ../a", "confirm"],
    ["sort -o /tmp/a a", "confirm"],
    ["ls ../a.b", "confirm"],
    ["git -C .. status", "confirm"],
    ["cd ..; cat a", "confirm"],
    ["cd src; cat ../a", "confirm"],
  ])("only what lies outside reaches outside: %s gets %s", (line, expected) => expect(outcome(line)).toBe(expected));

  test.each([
    ["cd src; npm test > out.log", "npm test"],
    ["cd src\nnpm test 2>&1 | tee out.log", "npm test"],
    ["cd src || exit 1; npm test > out.log", "npm test"],
    ["source .venv/bin/activate && pytest -x", "pytest -x"],
    [". venv/bin/activate; python -m pytest tests/a.py > out.log", "python -m pytest tests/a.py"],
  ])("a test run asks once, about the test command: %j", (line, asked) => {
    expect([judge(line).asking, outcome(line, line)]).toEqual([[asked], "allow"]);
  });

  test.each([
    ["pytest a.py", "pytest -x -k 'a or b' b.py", "pytest --basetemp=src"],
    ["uv run pytest", "uv run pytest -v", "uv run python a.py"],
    ["python a.py", "python -c 'print(1)'", "python -m pip install a"],
    ["npm run build", "npm run build -- --watch", "npm run deploy"],
    ["npm test", "npm test -- a", "npm test --script-shell=./x"],
    ["npm install", "npm install --silent", "npm install left-pad"],
    ["pip install -e .", "pip install -q -e .", "pip install -e . other"],
    ["pip uninstall a", "pip uninstall -y a", "pip uninstall b"],
    ["make", "make -j4 test", "make deploy-prod"],
    ["make -n deploy", "make -s -n deploy", "make deploy"],
    ["go test ./...", "go test -run A ./a", "go test -exec ./x ./..."],
    ["rake test", "rake spec", "rake db:drop"],
    ["git commit -m a", "git commit -am b", "git commit --amen"],
    ["git checkout -b a", "git checkout -b b", "git checkout ."],
    ["git branch a", "git branch b", "git branch -D a"],
    ["git stash", "git stash -u", "git stash clear"],
    ["git reset", "git reset HEAD", "git reset --hard"],
    ["git restore --staged a", "git restore --staged b", "git restore b"],
    ["git push", "git push -u origin a", "git push origin +a"],
    ["git push", "git push origin a", "git push https://example.com/a"],
    ["git push --dry-run", "git push --dry-run origin", "git push"],
    ["git fetch", "git fetch --all", "git fetch --upload-pack=./x"],
    ["rm *.pyc", "rm a", "rm src/a"],
    ["rm -rf build", "rm -rf build/a", "rm -rf src"],
    ["rm a && rm -rf build", "rm b", "rm -rf src"],
    ["grep -r a src", "grep -rnil b src/lib", "grep -r KEY ."],
    ["grep a *.py", "grep -n b *.ts", "grep -r KEY ."],
    ["rg --hidden a src", "rg -uu b src", "rg --hidden KEY"],
    [
      "find . -name '*.py' | xargs grep a",
      "find src -name '*.ts' | grep -v b | xargs grep -l c",
      "find . | xargs grep a",
    ],
    ["curl https://a.example", "curl -sI https://a.example/b", "curl -d a https://a.example"],
    ["curl https://a.example", "curl -X GET https://a.example", "curl -X DELETE https://a.example"],
    ["aws s3 rm s3://a/b", "aws s3 rm s3://a/b --quiet", "aws s3 rm s3://c/d"],
    ["gh pr view 1", "gh pr view 2", "gh pr merge 2"],
    ["docker ps", "docker ps -a", "docker rm a"],
    ["ps aux", "ps -ef", "ps auxe"],
    ["iptables -L", "iptables -L -n", "iptables -F"],
    ["wipefs --version", "wipefs --version", "wipefs a"],
    ["terraform destroy --help", "terraform destroy --help", "terraform destroy"],
  ])("the similar offer for %s covers %s, and not %s", (line, covered, other) => {
    expect([line, covered, other].map((each) => outcome(each, line))).toEqual(["allow", "allow", "confirm"]);
  });

  test.each([
    "git",
    "git -c a=b status",
    "git apply a.patch",
    "sudo ls",
    "sh",
    "sh -c make",
    "bash -s",
    "timeout 5",
    "env",
    "xargs rm",
    "eval make",
    "ssh host ls",
    "uv run",
    "npx",
    "docker run a",
    "sed 'e id' a",
    "unknown",
  ])("no similar command is offered for %s", (line) => {
    const { outcome, similar } = judge(line);
    expect([outcome, similar?.resources.command]).toEqual(["confirm", undefined]);
  });

  test.each(["python a.py", "node -e 1", "uv run python a.py", "deno run a.ts", "go run .", "perl -pe 1 a"])(
    "the offer for %s says that it covers any code",
    (line) => expect(judge(line).similar.note).toContain("covers any code"),
  );

  test.each(["rm -rf build", "grep -r a src", "git push --force"])("the exact offer for %s covers it", (line) => {
    expect(judge(line, [judge(line).exact]).outcome).toBe("allow");
  });
});
