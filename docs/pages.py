"""Running a page of the manual as a reader would. `make guides` does so, and writes in its output and its pictures.

A text block that directly follows a block of code holds what that code prints, less the lines that depend on the clock.
A picture's title is the file that the page's code draws it to. Where a page lets the reader skip a block, each block of
Python must run by itself.
"""

import contextlib
import io
import re
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from click.testing import CliRunner

from wdmm_cli.cli.main import main

DOCS = Path(__file__).resolve().parent
GUIDES = [DOCS / "tutorial.md", *sorted(DOCS.glob("guides/*.md"))]
CODE = re.compile(r"(```(python|sh)\n(.*?)```\n)(\n```text\n.*?```\n)?", re.DOTALL)
PICTURE = re.compile(r'!\[[^]]*\]\((\S+) "(\S+)"\)')
PROGRESS = re.compile(r"^(Compiling for .*|.*: \d+%, .* (left|so far)|.*, against \S+ by chance)\n", re.MULTILINE)


def run_page(page, commands=True):
    """Run a page in the working folder. Returns the names that its Python defined, and the page with fresh output."""
    names, source = {}, page.read_text(encoding="utf-8")

    def run(block):
        whole, language, code, shown = block.groups()
        if language == "sh" and not commands:
            return block[0]
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            if language == "python":
                exec(code, own := {} if "Skip this" in source else names)
                names.update(own)
            for program, *arguments in map(shlex.split, code.replace("\\\n", "").splitlines() * (language == "sh")):
                if program != "pip":  # the tests' environment has those packages
                    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
                    assert program == "wdmm" and result.exit_code == 0, result.output
                    printed.write(PROGRESS.sub("", result.output))
        return whole + (f"\n```text\n{printed.getvalue().rstrip()}\n```\n" if shown else "")

    text = CODE.sub(run, source)
    for _, drawn in PICTURE.findall(text):
        assert Path(drawn).is_file(), f"{page.name} shows {drawn}, which it does not draw"
    return names, text


if __name__ == "__main__":
    for page in [Path(name).resolve() for name in sys.argv[1:]] or GUIDES:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            page.write_text(text := run_page(page)[1], encoding="utf-8")
            for kept, drawn in PICTURE.findall(text):
                shutil.copy(drawn, page.parent / kept)
