"""Runs the README's code as it is written."""

import json
import os
import re
import shlex
import subprocess
import sys
import threading

from conftest import REPOSITORY

README = (REPOSITORY / "python/README.md").read_text()


def code_under(heading):
    return re.search(rf"^#+ {heading}$.*?^```python\n(.*?)^```", README, re.MULTILINE | re.DOTALL)[1]


def follow(service, folder, *code):
    """Gives what the code printed, apart from the challenges, each of which is approved by the README's command.

    It imports the source, unless WHEEL_PYTHON names an interpreter that has the package installed.
    """
    for name in ("clone", "data"):
        (folder / name).mkdir()
    (folder / "data/credentials.json").write_text(json.dumps(service))
    (folder / "clone/example.py").write_text("\n".join(code))
    [approve] = re.findall(r"^npx countersign (approvals .*)", README, re.MULTILINE)
    installed = os.environ.get("WHEEL_PYTHON")
    paths = [] if installed else [str(REPOSITORY / "python" / name) for name in ("src", "tests")]
    isolated = {"COUNTERSIGN_URL": "", "COUNTERSIGN_KEY": "", "PYTHONPATH": os.pathsep.join(paths)}
    where = {"cwd": folder / "clone", "env": {**os.environ, **isolated}}

    printed = []
    command = [installed or sys.executable, "-u", "example.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **where) as example:
        watchdog = threading.Timer(120, example.kill)
        watchdog.start()
        try:
            for line in example.stdout:
                printed.append(re.sub(r" chl_\w+", "", line.strip()))
                for id in re.findall(r"chl_\w+", line):
                    words = shlex.split(approve.replace("ID", id))
                    subprocess.run(["node", REPOSITORY / "dist/cli/main.js", *words], check=True, **where)
            assert example.wait() == 0
        finally:
            watchdog.cancel()
            example.kill()
    return printed
