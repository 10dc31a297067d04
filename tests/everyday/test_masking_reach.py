"""Where a secret value is masked: in other forms, from other folders, and not as a word of the project."""

import base64
import html
import json
import random
import string
from urllib.parse import quote_plus

import pytest

from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.masking import MARKER, Mask
from sisyphus_agents.store import log
from sisyphus_agents.workspace import project_words
from sisyphus_agents.workspace.secrets import Secrets
from support.model import call
from support.repo import Repo
from support.shells import configured

TOKEN = "Vx72kkR0bb4Jd8Qn5tC"


def mask_of(root, tracked, ignored):
    Repo(root, {".gitignore": "".join(f"/{name.split('/')[0]}\n" for name in ignored)} | tracked).write(ignored)
    config = configured(root)
    sources = Secrets(config).sources
    sources.learn_nearby()
    sources.learn(root)
    return config.mask


def everything_kept(user):
    logs = "".join(path.read_text() for path in user.harness.home.rglob("*.jsonl"))
    return logs + "".join(request.text for request in user.harness.asked()) + repr(user.driver.events)


def test_the_source_is_searched_for_a_password_only_once_a_text_holds_it(tmp_path, monkeypatch):
    searches = []
    in_source = project_words.in_source
    monkeypatch.setattr(project_words, "in_source", lambda *args: searches.append(args) or in_source(*args))
    repo = Repo(tmp_path, {".gitignore": ".env\n", "app.py": "import garden_gateway\n"})
    repo.write({".env": "DB_PASS=garden_gateway\nSMTP_PW=winter_harbour\n"})
    config = configured(tmp_path)
    Secrets(config).sources.learn_nearby()
    assert config.mask.hide("Fix the fees.") == "Fix the fees." and not searches
    assert config.mask.occurs_in(b'{"text": "try winter_harbour"}')
    assert config.mask.hide("try winter_harbour in garden_gateway") == "try [secret hidden: SMTP_PW] in garden_gateway"
    assert len(searches) == 1


def test_any_ignored_file_of_settings_counts(tmp_path):
    templates = {
        "prod.env": "\ufeffDBPASS={}\r\n",
        "env/prod.sh": "export SMTP_PW={}\n",
        "env/staging": "MYSQL_PWD='{}'\n",
        "deploy/eu/values.yaml": "- name: DB_PASS\n  value: {}\n",
        "local.mk": "API_KEY := {}\n",
        "setup.ps1": '$env:PGPASSWORD = "{}"\n',
        "vars.fish": "set -gx GH_PAT {}\n",
        "Keys.plist": "<key>apiKey</key>\n<string>{}</string>\n",
        ":odd.ini": "dbPassword = {}\n",
    }
    values = {name: f"Fig-{number}-Lime-q" for number, name in enumerate(templates)}
    files = {name: text.format(values[name]) for name, text in templates.items()}
    mask = mask_of(tmp_path / "repo", {}, files)
    assert not [name for name, value in values.items() if value in mask.hide(f"got {value}.")]


@pytest.mark.parametrize(
    ("word", "path", "line"),
    [
        ("order_service", "order_service/api.py", "from order_service import db"),
        ("shop-2031", "docs/shop-2031.md", "See docs/shop-2031.md"),
        ("orderservice", "a.py", "import orderservice"),
        ("OrderService", "a.java", "class OrderService {}"),
        ("oauth2_gateway", "a.py", "oauth2_gateway.start()"),
        ("acme-order-service", "package.json", '"name": "acme-order-service",'),
        ("administrator", "README.md", "Ask an administrator."),
        ("ledger", "ledger/a.py", "ledger"),
    ],
)
def test_a_word_of_the_project_is_masked_only_as_a_password(tmp_path, word, path, line):
    mask = mask_of(tmp_path / "repo", {path: line + "\n"}, {".env": f"DB_PASS={word}\n"})
    assert mask.hide(f"{path}\n{line}") == f"{path}\n{line}"
    for text in (f"DB_PASS={word}", f'"DB_PASS": "{word}",', f"pg://app:{word}@db", f"host=db password={word} x"):
        assert word not in mask.hide(text)


@pytest.mark.parametrize(
    ("value", "line"),
    [
        (TOKEN, "connect({})"),
        ("qzkvhwpxmrtbnjdl", "# was {}"),
        ("xKqPzLmWvTrBnYhD", "use {} here"),
        ("Fig-Lime-73q", "log in with {}"),
        ("purple_otter_lantern", "connect('db', '{}')"),
        ("purple_otter", "password: {}"),
        ("purple_otter", "url = pg://app:{}@db"),
    ],
)
def test_a_secret_that_was_committed_stays_masked(tmp_path, value, line):
    mask = mask_of(tmp_path / "repo", {"notes.txt": line.format(value)}, {".env": f"DB_PASS={value}\n"})
    assert value not in mask.hide(f"got {value}.")


async def test_a_line_with_the_packages_name_can_be_edited(user):
    user.repo.commit({".gitignore": ".env\n", "order_service/api.py": "from order_service import db\n"})
    user.repo.write({".env": "DB=pg://order_service:order_service@db\nDB_PASS=order_service\n"})
    edit = call("edit", path="order_service/api.py", old="order_service import db", new="order_service import models")
    await user.turn(call("read", path="order_service/api.py"), edit)
    assert user.all_ran and user.repo.read("order_service/api.py") == b"from order_service import models\n"


def test_a_weak_password_is_masked_on_a_line_of_its_own(tmp_path):
    mask = mask_of(tmp_path / "repo", {}, {".env": "DB_PASS=medlar\n"})
    assert MARKER.sub("#", mask.hide("medlar\n../a/.env:1:medlar\na medlar tree")) == "#\n../a/.env:1:#\na medlar tree"


def test_encodings_and_pieces_are_masked():
    rng = random.Random(11)
    for _ in range(100):
        start = "".join(rng.choice(string.ascii_letters) + rng.choice(string.digits) for _ in range(10))
        value = start + "".join(rng.choices("ab1/+ &<\"'é\\", k=6)) + "z"
        mask = Mask()
        mask.add(value, "KEY")
        login = rng.randbytes(rng.randint(0, 5)) + value.encode()
        cut = rng.randint(0, 8)
        forms = [quote_plus(value), json.dumps(value), html.escape(value), value.encode().hex(), start[cut : cut + 12]]
        forms += [base64.b64encode(login).decode(), base64.urlsafe_b64encode(login).decode()]
        for form in forms:
            text = "x" * rng.randint(0, 6) + " " + form
            shown = mask.hide(text)
            assert len(MARKER.sub("", shown).partition(" ")[2]) < 12 and mask.reveal(shown) == text
            assert log.decode(log.encode_masked(ev.ToolFinished("main", "1", text), mask)).text == shown


def test_the_readable_part_of_a_value_is_no_piece():
    mask = Mask()
    mask.add(f"django-insecure-{TOKEN}")
    assert mask.hide("starts with django-insecure-") == "starts with django-insecure-"


async def test_no_command_shows_the_secrets_of_another_project(user, sandboxed):
    commands = {
        "a": "grep -rhoP '(?<=DBPASS=).*' ../far/a",
        "b": "cd ../far/b && grep -rh -A1 HOST .",
        "c": "for f in ../far/c/api/.e*; do cut -d= -f2 $f; done",
        "d": "find ../far/d -name '.e*' | xargs cut -d= -f2",
        "e": "d=e; cut -d= -f2 ../far/$d/api/.env",
        "f": "sh show.sh",
    }
    far = user.repo.path.parent / "far"
    for name in commands:
        (far / name / "api").mkdir(parents=True)
        (far / name / "api/.env").write_text(f"HOST=db\nDBPASS=Fig-{name}-Lime-73q\n")
    Repo(far / "g", {".gitignore": "env/\n"}).write({"env/prod.sh": "export SMTP_PW=Fig-g-Lime-73q\n"})
    (far / ".env").write_text("API_KEY=Fig-h-Lime-73q\n")
    user.repo.commit({"show.sh": "cat ../far/f/api/.env\n", "beside.sh": ". ../far/.env; echo got $API_KEY\n"})
    await user.turn(*commands.values(), "grep -rh SMTP ../far/g", "sh beside.sh", answer="once")
    assert all("[secret hidden" in result.text for result in user.results), user.shown
    assert "Lime-73q" not in everything_kept(user)


async def test_the_grep_and_read_tools_show_no_secret_of_another_project(user):
    other = Repo(user.repo.path.parent / "far", {".gitignore": "db.php\n"})
    other.write({"api/prod.env": "DBPASS=Fig-a-Lime-73q\n", "db.php": "<?php $dbpass = 'Fig-b-Lime-73q';\n"})
    await user.turn(call("grep", pattern="DBPASS", path="../far"), call("read", path="../far/db.php"))
    assert all("[secret hidden" in result.text for result in user.results), user.shown
    assert "Lime-73q" not in everything_kept(user)


async def test_a_printed_example_stays_readable(user):
    user.repo.commit({"README.md": "    API_KEY=abcd1234efgh5678\n"})
    await user.turn("cat README.md; echo DB_PASS=Fig-Lime-73q")
    assert "abcd1234efgh5678" in user.shown and "Fig-Lime-73q" in user.shown


def test_gits_settings_are_learnt_through_an_include_and_again_when_they_change(tmp_path):
    repo = Repo(tmp_path / "repo", {"a.txt": ""})
    repo.git("config", "include.path", str(tmp_path / "more"))
    (tmp_path / "more").write_text("[sendemail]\nsmtpPass = Fig-a-Lime-73q\n")
    config = configured(repo.path)
    sources = Secrets(config).sources
    sources.learn(repo.path)
    repo.git("config", "url.https://me:Fig-b-Lime-73q@git.invalid/.insteadOf", "work:")
    sources.learn(repo.path, afresh=True)
    assert "Lime" not in config.mask.hide("Fig-a-Lime-73q Fig-b-Lime-73q")
