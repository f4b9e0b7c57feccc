"""The commands in the manual's `console` blocks give the output and the exit status that it shows.

A command starts with `$ `, and goes on after a backslash or to the `EOF` of a here-document. It must exit with 0,
unless `$ echo $?` follows and shows another status. In the output, a line of `…` stands for any number of lines, and
` …` at the end of a line for the rest of it. Each page has one scratch folder, set up as docs/tasks.md describes.
"""

import difflib
import os
import re
import subprocess
import tempfile
import unittest
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```console\n(.*?)^```$", re.MULTILINE | re.DOTALL)
EXCHANGE = re.compile(
    r"\$ (?P<command>.*<<'EOF'\n(?:.*\n)*?EOF\n|(?:.*\\\n)*.*\n)"
    r"(?P<output>(?:(?!\$ ).*\n)*)"
    r"(?:\$ echo \$\?\n(?P<status>\d+)\n)?"
)


@dataclass
class Example:
    line: int
    command: str
    output: list[str]
    status: int


def normalised(text):
    return [re.sub(r"\b\d+(\.\d+)? m?s\b", "TIME", line.rstrip()) for line in text.splitlines()]


def examples_in(text):
    for block in BLOCK.finditer(text):
        at = block.start(1)
        while at < block.end(1):
            line = text.count("\n", 0, at) + 1
            found = EXCHANGE.match(text, at, block.end(1))
            if not found:
                raise ValueError(f"line {line} should be a command that starts with '$ '")
            yield Example(line, found["command"], normalised(found["output"]), int(found["status"] or 0))
            at = found.end()


def pattern_of(line):
    if line.strip() == "…":
        return r"(?:.*\n)*?"
    return re.escape(line[:-2]) + r".*\n" if line.endswith(" …") else re.escape(line) + r"\n"


def fits(shown, printed):
    return re.fullmatch("".join(map(pattern_of, shown)), "".join(line + "\n" for line in printed)) is not None


def differences(shown, printed):
    """Each shown line that was not printed beside the nearest that was, and then all that was printed."""
    report = []
    for line in shown:
        if not fits(["…", line, "…"], printed):
            nearest = difflib.get_close_matches(line, printed, n=1, cutoff=0.3)
            report += [f"- {line}", *(f"+ {each}" for each in nearest)]
    report = report or ["Every line shown is printed, but there are more lines, or their order differs."]
    return "\n".join([*report, "The whole output:", *printed])


def faults_of(text):
    """Runs a page's commands in order, and gives the line and the description of each that differs."""
    path = os.path.dirname(os.path.abspath(os.environ["CKPTSCOPE"])) + os.pathsep + os.environ["PATH"]
    faults = []
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder).resolve()
        for name in ("resources", "tests"):
            (scratch / name).symlink_to(ROOT / name)
        for example in examples_in(text):
            result = subprocess.run(
                ["bash", "-c", example.command],
                cwd=scratch,
                env={**os.environ, "PATH": path},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                timeout=120,
            )
            printed = normalised(result.stdout.replace(f"{scratch}/", "./"))
            problems = []
            if result.returncode != example.status:
                problems.append(f"It exits with {result.returncode}, and the page says {example.status}.")
            if not fits(example.output, printed):
                problems.append(differences(example.output, printed))
            if problems:
                faults.append((example.line, f"$ {example.command}" + "\n".join(problems)))
    return faults


class Tasks(unittest.TestCase):
    def test_the_manual_shows_real_output(self):
        report = [
            f"{page.relative_to(ROOT)}:{line}: {fault}"
            for page in PAGES
            for line, fault in faults_of(page.read_text(encoding="utf-8"))
        ]
        if report:
            self.fail("the page (-) differs from the program (+)\n\n" + "\n\n".join(report))

    def test_every_task_has_commands(self):
        tasks = (ROOT / "docs/tasks.md").read_text(encoding="utf-8").split("\n## ")[2:]  # after the set-up
        self.assertTrue(tasks)
        for task in tasks:
            self.assertTrue(list(examples_in(task)), task.splitlines()[0])
            self.assertNotRegex(task, r"```(sh|bash|shell)", "only console blocks are run")

    def test_a_wrong_page_is_noticed(self):
        def passes(session):
            return not faults_of(f"```console\n{session}\n```\n")

        self.assertTrue(passes("$ seq 4\n1\n…\n4"))
        self.assertTrue(passes("$ echo one two\none …"))
        self.assertTrue(passes("$ false\n$ echo $?\n1"))
        for wrong in ["$ seq 2\n1\n3", "$ seq 2\n1", "$ seq 2\n…\n2\n…\n1", "$ false", "$ true\n$ echo $?\n1"]:
            self.assertFalse(passes(wrong), wrong)


unittest.main()
