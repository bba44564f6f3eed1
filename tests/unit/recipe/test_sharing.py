"""Fragments, conditional items, release hashes and versions in templates."""

from pathlib import Path

import pytest

from felloe.authoring.lint import lint_recipe
from felloe.authoring.new_patch import NewPatch
from felloe.errors import UsageError
from felloe.host.machine import Host
from felloe.pipeline.plan import make_plan
from felloe.recipe.loader import load_recipe
from felloe.recipe.matrix import Request, expand
from felloe.targets import LINUX_X86_64
from tests.support.cli import felloe
from tests.support.plain import write_files

HASH, OTHER_HASH = "ab" * 32, "cd" * 32
DIFF = "{}\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-1\n+2\n"
BAZEL = 'bazel.version = "5.4.1"\nbazel.downloads = false\n'
LEAST = {
    "name": '"demo"',
    "python": '["3.13"]',
    "releases": '[{ version = "1.10.2" }]',
    "source": '[{ url = "https://example.org/a.zip" }]',
    "test.commands": '[["true"]]',
}


def write(text, files=None, schema=3):
    """recipes/demo, with the least of each key that `text` leaves out. `files` are relative to recipes/."""
    least = "".join(f"{key} = {it}\n" for key, it in LEAST.items() if f"\n{key} =" not in f"\n{text}")
    write_files(Path("recipes"), {"demo/recipe.toml": f"schema = {schema}\n{least}{text}", **(files or {})})


def fragment(text):
    return f"schema = 3\n{text}"


def plans(name="demo", **request):
    loaded = load_recipe(name)
    return [make_plan(loaded, cell) for cell in expand(loaded, Request(**request), Host(LINUX_X86_64)).cells]


def refusal(name="demo", **request):
    with pytest.raises(UsageError) as raised:
        plans(name, **request)
    return f"{raised.value.message}\n{raised.value.fix}".replace(f"{Path.cwd()}/recipes/", "")


def test_lists_are_appended_to_and_a_fragment_counts_once():
    files = {
        "_shared/base.toml": fragment('tools.conda = ["base"]\nbuild.env = { A = "base", B = "base" }'),
        "_shared/left/fragment.toml": fragment('include = ["base"]\ntools.conda = ["left"]'),
        "right.toml": fragment('include = ["_shared/base"]\ntools.conda = ["right"]'),
    }
    write('include = ["left", "../right.toml"]\ntools.conda = ["own"]\nbuild.env.B = "own"', files)
    (plan,) = plans()
    assert plan.spec.tools.conda == ("base", "left", "right", "own")
    assert plan.spec.build.env == {"A": "base", "B": "own"}


@pytest.mark.parametrize(
    ("child", "expected"),
    [
        ('tools.conda = ["child"]', ("child",)),
        ('include = ["more"]', ("base", "own", "more")),
        ('include = ["base"]', ("base", "own")),
        ('include = ["base"]\ntools.conda = ["child"]', ("base", "child")),
    ],
)
def test_a_childs_list_replaces_and_its_fragments_append(child, expected):
    files = {f"_shared/{name}.toml": fragment(f'tools.conda = ["{name}"]') for name in ("base", "more")}
    files["child/recipe.toml"] = f'schema = 3\nextends = "demo"\n{child}'
    write('include = ["base"]\ntools.conda = ["own"]', files)
    assert plans("child")[0].spec.tools.conda == expected


def test_a_fragments_files_are_beside_it_unless_the_recipe_has_its_own():
    files = {
        "_shared/a/fragment.toml": fragment(
            f'patches = [{{ file = "a.patch" }}]\n{BAZEL}bazel.bazelrc = "rc"'
        ),
        "_shared/a/patches/a.patch": DIFF.format("Shared."),
        "_shared/a/rc": "build --shared={{ release.minor }}",
    }
    write('include = ["a"]', files)
    (plan,) = plans()
    assert plan.patches[0].reason == "Shared."
    assert plan.builder.stage.configuration().endswith("--shared=1.10\n")

    write_files(Path("recipes/demo"), {"rc": "build --own", "patches/a.patch": DIFF.format("Own.")})
    (plan,) = plans()
    assert plan.patches[0].reason == "Own."
    assert plan.builder.stage.configuration().endswith("--own\n")

    write('include = ["a"]\npatches = [{ file = "a.patch" }]')
    assert "_shared/a/patches/a.patch and demo/patches/a.patch have the same name" in refusal()


def test_a_users_fragment_hides_a_bundled_one_from_the_users_recipes_alone():
    own = fragment('include = ["tensorflow-ops"]\ntools.conda = ["mine"]')
    write('include = ["tensorflow-ops"]\npython = ["3.9"]\nbazel.targets = ["//:a"]')
    write_files(Path("recipes"), {"_shared/tensorflow-ops.toml": own})
    (plan,) = plans(parameters={"tf": "2.8"})
    assert (plan.spec.tools.conda, plan.requires[0]) == (("mine",), "tensorflow-cpu==2.8.*")
    assert "mine" not in plans("tensorflow-text", parameters={"tf": "2.8"})[0].spec.tools.conda


def test_help_lists_the_parameters_of_fragments():
    write('include = ["a"]', {"_shared/a.toml": fragment('parameters.flavour.help = "Which one."')})
    assert "(demo) Which one." in felloe("build", "--help").out


@pytest.mark.parametrize(
    ("own", "shared", "expected"),
    [
        ('include = ["comon"]', "", "include: No fragment 'comon'.\nDid you mean common?"),
        ('include = "common"', "", "include: expected a list"),
        ("", 'include = ["../demo/recipe.toml"]', "common.toml: include: '../demo/recipe.toml' leads back"),
        ("", 'extends = "labmaze"', "common.toml: extends: a fragment extends nothing"),
        ("", "sumary = ''", "_shared/common.toml: unknown key 'sumary'"),
        ("", "build.require = []", "_shared/common.toml: build: unknown key 'require'"),
        ("", "build.env.A = '{{ a }}'", "_shared/common.toml: build.env.A: 'a' is not defined"),
        ("cases = [{}]", "cases = [{ notice = 1 }]", "_shared/common.toml: cases[0].notice: "),
        ("cases = [{ notice = '{{ a }}' }]", "cases = [{}, {}]", "demo/recipe.toml: cases[0].notice: 'a'"),
        ("cases = [{ notise = '' }]", "cases = [{}, {}]", "demo/recipe.toml: cases[0]: unknown key 'notise'"),
        ("tools.conda = [{ value = 'a', wen.os = 'linux' }]", "", "tools.conda[0]: unknown key 'wen'"),
        ("tools.conda = [{ value = 'a', when.os = 'osx' }]", "", "tools.conda[0].when.os: unknown value"),
        ("tools.conda = [{ value = 'a', when.release = '>>1' }]", "", "tools.conda[0].when: '>>1' is not"),
        ("tools.conda = [{ value = 1 }]", "", "tools.conda[0]: Expected text"),
        ("releases = [{ value.version = '1' }]", "", "releases[0]: this list is the same for every cell"),
        ("releases = [{ version = '1', sha256 = 'abc' }]", "", "'abc' is not a sha256"),
        (BAZEL + "bazel.repositories.a.files.B.template = 'b.j2'", "", "a.files.B: no file 'b.j2'"),
        ("build.env.A = '{{ release.minr }}'", "", "'minr' is not defined.\nDid you mean minor?"),
        ("library.conda = []", "", "unknown key 'library'"),
    ],
)
def test_an_error_names_the_file_and_key_that_its_author_wrote(own, shared, expected):
    include = "" if own.startswith("include") else 'include = ["common"]\n'
    write(include + own, {"_shared/common.toml": fragment(shared)})
    assert expected in refusal()


def test_any_list_item_may_have_a_condition():
    on_a_mac = {
        "platforms": "'macos-arm64'",
        "vars.pins": "'b'",
        "cases": "{ notice = 'A Mac.' }",
        "bazel.stubs": "'rules_cc'",
        "bazel.mirrors": f"{{ sha256 = '{HASH}', urls = ['https://example.org/b'] }}",
        "build.requires": "'{{ pins }}'",
        "build.commands": "['make']",
    }
    text = "".join(f"{key} = [{{ value = {it}, when.os = 'macos' }}]\n" for key, it in on_a_mac.items())
    write(BAZEL + text.replace("platforms = [", "platforms = ['linux-x86_64', "))

    def lists(plan):
        bazel, build = plan.spec.bazel, plan.spec.build
        return plan.notices, bazel.stubs, len(bazel.mirrors), build.requires, build.commands

    linux, mac = plans(platform="all")
    assert lists(linux) == ((), (), 0, (), ())
    assert lists(mac) == (("A Mac.",), ("rules_cc",), 1, ("b",), (("make",),))


def test_a_release_pins_the_sources_that_say_nothing_of_a_hash():
    write(f"""releases = [{{ version = "1", sha256 = "{HASH}" }}, {{ version = "2" }}]
source = [
  {{ pypi = "demo=={{{{ release }}}}" }}, {{ url = "a", sha256 = "{OTHER_HASH}" }},
  {{ url = "b", sha256 = "" }}, {{ git = "c", tag = "d" }},
]""")
    assert [[it.sha256 for it in plan.spec.source] for plan in plans(release="all")] == [
        [HASH, OTHER_HASH, "", ""],
        ["", OTHER_HASH, "", ""],
    ]


@pytest.mark.parametrize(
    ("schema", "template", "expected"),
    [
        (2, "{{ lib.major }} {{ lib.minor }} {{ lib.patch }} {{ lib.next_minor }}", "2 2.9 4rc1 2.10"),
        (2, "{{ release.next_major }} {{ python.next_minor }} {{ own.minor.next_minor }}", "2 3.14 0.2"),
        *(
            (schema, *pair)
            for schema in (1, 2)
            for pair in {
                "{{ lib.split('.')[:2] | join('.') }} {{ lib[0] | int + 1 }} {{ lib | length }}": "2.9 3 8",
                "{{ lib == '2.9.4rc1' }} {{ release in ['1.10.2'] }} {{ own < '1' }}": "True True True",
                "{{ [release, own] }} {{ release | tojson }}": "['1.10.2', '0.1.5'] \"1.10.2\"",
                "{{ 'v' + release }} {{ release is string }} {{ {'0.1.5': 'a'}[own] }}": "v1.10.2 True a",
            }.items()
        ),
    ],
)
def test_versions_are_text_with_parts(schema, template, expected):
    lib = 'parameters.lib = { help = "", kind = "version", default = "2.9.4rc1" }'
    write(f'{lib}\nvars.own = "0.1.5"\nbuild.env.A = """{template}"""', schema=schema)
    assert plans()[0].spec.build.env == {"A": expected}


@pytest.mark.parametrize(
    "text",
    [
        'include = ["a"]',
        'release_vars.a = "b"',
        f'releases = [{{ version = "1", sha256 = "{HASH}" }}]',
        'test.commands = [["a", { value = "b", when.os = "linux" }]]',
        'framework = { kind = "tensorflow", release = "2.8", requirement = "tensorflow" }',
        BAZEL + 'bazel.repositories.a.files.BUILD = { template = "rc" }',
    ],
)
def test_schema_1_is_told_to_say_2(text):
    files = {"demo/rc": "build --a={{ bazel.minor }}", "_shared/a.toml": fragment("")}
    write(text, files, schema=1)
    assert "needs schema 2, and this file says 1" in refusal()
    write(text)
    assert plans()


def test_lint_blames_a_recipe_for_its_own_conditions_alone():
    never = "tools.conda = [{ value = 'a', when.python = '3.8' }]\ncases = [{ when.python = '3.8' }]\n"
    own = f"include = ['a']\nbuild.requires = ['b']\nreleases = [{{ version = '1', sha256 = '{HASH}' }}]\n"
    write(own + never, {"_shared/a.toml": fragment(never)})
    assert [finding.message for finding in lint_recipe("demo").findings] == [
        "cases[0] applies to no cell.",
        "tools.conda[0] applies to no cell.",
    ]


@pytest.mark.parametrize("name", ["demo", "child"])
def test_a_saved_patch_follows_those_of_a_fragment(name):
    files = {
        "_shared/a.toml": fragment('patches = [{ file = "a.patch" }]'),
        "_shared/a.patch": DIFF.format("Shared."),
        "child/recipe.toml": 'schema = 1\nextends = "demo"\n',
    }
    write('include = ["a"]', files)
    NewPatch(load_recipe(name), "b", "Saved.").save(DIFF.format("").encode(), "1.10.2")
    assert [patch.name for patch in plans(name)[0].patches] == ["a.patch", "b.patch"]
