"""The C++ avoids what Xcode 15 refuses or gets wrong, and the compilers on Linux let pass."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
SOURCES = [*ROOT.glob("csrc/**/*.cpp"), *ROOT.glob("csrc/**/*.h"), *ROOT.glob("tests/cpp/*.cpp")]

BINDING = re.compile(r"(for \((?:const )?)?auto&{0,2} \[([\w,\s]+)\]")
LAMBDA = re.compile(r"(?<![\w\])])\[([&=\w][^\[\]]*)\](?:<[^{;]*?>)?(\([^{;]*\))?[^{};()=]*\{")
STATIC_MUTEX = re.compile(
    r"^(?:\w[\w ]* |\s+static [\w ]*)?std::(?:array<std::)?\w*mutex\b[^&(]*;", re.M
)


def rest_of_block(code, start):
    depth = 0
    for brace in re.compile("[{}]").finditer(code, start):
        depth += 1 if brace[0] == "{" else -1
        if depth < 0:
            return code[start : brace.start()]
    return code[start:]


def scope_of(binding, code):
    if not binding[1]:
        return rest_of_block(code, binding.end())
    opening = re.compile(r"\) \{\n|;").search(code, binding.end())
    return "" if opening[0] == ";" else rest_of_block(code, opening.end())


def captured_bindings(source):
    """Yields each name of a structured binding that a lambda in its scope uses."""
    code = re.sub(r'//.*|"(?:\\.|[^"\\\n])*"|\'[{}]\'', "", source)
    for binding in BINDING.finditer(code):
        scope = scope_of(binding, code)
        for function in LAMBDA.finditer(scope):
            body = rest_of_block(scope, function.end())
            for name in re.findall(r"\w+", binding[2]):
                is_own = re.search(rf"\b{name}\b ?[=,)]", f"{function[1]} {function[2]}")
                if not is_own and re.search(rf"(?<![\w.>]){name}\b", body):
                    yield name


def test_no_lambda_captures_a_structured_binding():
    found = [(path.name, name) for path in SOURCES for name in captured_bindings(path.read_text())]
    assert found == []


def test_no_mutex_is_destroyed_at_exit():
    assert [path.name for path in SOURCES if STATIC_MUTEX.search(path.read_text())] == []


def test_planted_faults_are_found():
    source = """
    void f() {
      const auto [a, b, c] = three();
      for_each(all, [&](int b) { return a + b + other.c; });
      for (const auto& [key, value] : table) {
        run([&] { use(value); });
      }
      run([&] { use(key); });
    }"""
    assert list(captured_bindings(source)) == ["a", "value"]
    for line in ("constinit std::mutex m;", "  static std::mutex m;", "std::mutex m;"):
        assert STATIC_MUTEX.search(line)
