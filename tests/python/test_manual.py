"""The manual shows only code that the tests run, its links lead somewhere, and its tables are whole."""

import re

import pytest

from binding import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "SECURITY.md", *sorted(ROOT.glob("docs/*.md"))]
# For each language, the programs that scripts/test builds and runs; or scripts/test-tasks, if they need PyTorch.
PROGRAMS = {
    "c": ["examples-c/first.c", "tests/c/test_manual.c"],
    "cpp": [
        "examples-cpp/first.cpp",
        "tests/cpp/test_manual.cpp",
        "tests/cpp/test_tensors.cpp",
        "tests/cpp/test_tasks.cpp",
    ],
    "cmake": ["tests/install/consumer/CMakeLists.txt"],
    "go": ["bindings/go/examples/first/main.go", "bindings/go/example_test.go"],
    "js": ["bindings/glib/tests/test.js"],
    "python": [
        "bindings/python/tests/test_python_manual.py",
        "bindings/glib/examples/classify.py",
        "bindings/glib/tests/test_manual.py",
        "tests/models/check_manual.py",
    ],
    "rust": ["tests/manual.rs"],
}
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def statements(code):
    bare = (re.sub(r"(^|\s)(//|/\*|#) .*", "", line).strip() for line in code.splitlines())
    return [line for line in bare if line]


def is_quoted_from(code, program):
    """A quotation may leave lines out."""
    rest = iter(statements((ROOT / program).read_text()))
    return all(line in rest for line in statements(code))


@each_page
def test_its_code_is_quoted_from_a_tested_program(page):
    for language, code in BLOCK.findall(page.read_text()):
        if language not in ("", "sh", "toml"):
            assert any(is_quoted_from(code, program) for program in PROGRAMS[language]), code


def prose(page):
    return BLOCK.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_its_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


@each_page
def test_the_c_names_in_it_exist(page):
    header = (ROOT / "include/cameo/cameo.h").read_text()
    missing = {name for name in re.findall(r"`(cameo_[a-z_]+)`", prose(page)) if name not in header}
    assert missing <= {"cameo_dynamic", "cameo_onnx"}  # Go's build tag, and the Python package


def test_the_readme_lists_every_page():
    table = "".join(re.findall(r"^\|.*", prose(PAGES[0]), re.MULTILINE))
    assert {ROOT / path for path in re.findall(r"\]\((.*?)\)", table)} == {*PAGES[1:]}


def test_every_reason_stands_under_its_code():
    source = (ROOT / "src/error.rs").read_text()
    numbers = dict(re.findall(r"^    (\w+) = (\d+),", source, re.MULTILINE))
    in_code = {(numbers[code], reason) for code, reason in re.findall(r'= (\w+) c"(\w+)",', source)}
    rows = re.findall(r"^\| (\d+) [a-z ]+ \| (.*) \|$", (ROOT / "docs/c-api.md").read_text(), re.MULTILINE)
    assert {(number, reason) for number, row in rows for reason in re.findall(r"`(\w+)`", row)} == in_code
