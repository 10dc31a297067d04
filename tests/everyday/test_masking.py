"""Values that are known to be secret reach neither the model nor the log, and their markers reach no file."""

import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.commands import Prompt
from sisyphus_agents.protocol.masking import MARKER, Mask
from sisyphus_agents.store import log
from sisyphus_agents.workspace.secrets import Secrets
from support.harness import write
from support.model import call
from support.repo import Repo
from support.shells import configured

VALUE = "dummy-plum-8812"
RANDOM = "a1B2c3D4e5F6g7H8i9J0k1L2"


def everything_kept(user):
    logs = "".join(path.read_text() for path in user.harness.home.rglob("*.jsonl"))
    return logs + "".join(request.text for request in user.harness.asked())


def learnt(root, files, settings=""):
    Repo(root, {".gitignore": "local*\ndist/\nsecrets/\n"}).write(files)
    config = configured(root, settings)
    sources = Secrets(config).sources
    sources.learn_nearby()
    sources.learn(root)
    return config.mask


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".envrc", f'\ufeffexport API_TOKEN="{VALUE}"  # mine\r\n'),
        ("web/.npmrc", f"//registry.invalid/:_authToken={VALUE}\n"),
        (".env.local", f"DB=postgres://me:{VALUE}@localhost/shop\n"),
        (".env", f"HOOK=https://hooks.invalid/T1/{RANDOM}\nSECRET_KEY={VALUE} # old\n"),
        (".envrc", f"JWT_SIGNING_KEY={VALUE}; export JWT_SIGNING_KEY\n"),
        ("~/.zshrc", f"export API_KEY_WORK={VALUE} OTHER=1\n"),
        ("deploy/prod.tfvars", f'db_password = "{VALUE}"\n'),
        ("conf/local.json", json.dumps({"host": "a", "apiKey": VALUE, "port": 1})),
        ("local_settings.py", f"SECRET_KEY = '{VALUE}'\n"),
        (
            ".git/config",
            f'[remote "origin"]\nurl = https://{RANDOM}@git.invalid/a\n[http]\nextraheader = Bearer {VALUE}',
        ),
        ("~/.netrc", f"machine a.invalid login me password {VALUE}\n"),
        ("~/.aws/credentials", f"[default]\naws_secret_access_key = {VALUE}\n"),
        (".envrc", f"DB_PW={VALUE}\r\n".encode("utf-16")),
        (".env", f'DB="Server=db;Uid=me;Pwd={VALUE};Encrypt=true"\n'),
        ("local.tfstate", json.dumps({"attributes": {"password": VALUE}})),
        ("local-env.sh", f"export API_TOKEN={VALUE}\n"),
        ("local-token.txt", f"{VALUE}\n"),
        ("secrets/db", f"{VALUE}\n"),
        ("local.config", f'<add key="ClearTextPassword" value="{VALUE}" />'),
        ("local-config.php", f"<?php define('DB_PASSWORD', '{VALUE}'); return ['secret' => '{RANDOM}'];"),
        ("~/.bundle/config", f'BUNDLE_GEMS__EXAMPLE__COM: "me:{VALUE}"'),
        ("~/.composer/auth.json", f'{{"github-oauth": {{"github.com": "{VALUE}"}}}}'),
        ("~/.m2/settings.xml", f"<server><password>{VALUE}</password></server>"),
        ("~/.claude/settings.json", json.dumps({"env": {"ANTHROPIC_AUTH_TOKEN": VALUE}})),
        ("~/sisyphus/keys.toml", f'other = "{VALUE}"\n'),
    ],
)
def test_values_are_learnt_from_where_they_are_kept(tmp_path, name, text):
    mask = learnt(tmp_path / "repo", {Path(name).expanduser(): text})
    assert VALUE not in mask.hide(f"got {VALUE}.") and RANDOM not in mask.hide(str(text))


def test_a_password_in_a_variables_connection_string_is_learnt(tmp_path, monkeypatch):
    monkeypatch.setenv("PGCONN", f"host=db-server-12 password={VALUE} user=me")
    assert learnt(tmp_path / "repo", {}).hide(f"db-server-12 {VALUE}") == "db-server-12 [secret hidden: password]"


def test_ordinary_values_stay(tmp_path, monkeypatch):
    monkeypatch.setenv("SSH_KEY", "/home/me/.ssh/id_work")
    env = {
        "DEBUG": "true",
        "HOST": "localhost",
        "AUTH": "disabled",
        "DB_PASSWORD": "postgres",
        "TOKEN_TTL": "86400000",
        "MODEL": "large-2026-07-18",
        "API_KEY": "from-the-template-1",
        "AUTH_TOKEN": "${OTHER_TOKEN}",
        "DB": "postgres://shop:shop@127.0.0.1:5432/shop",
        "TOKEN_URL": "https://login.invalid/oauth2/token",
    }
    text = "".join(f"{name}={value}\n" for name, value in env.items())
    others = {"dist/config.json": '{"token": "keyword.control.1"}', ".env.test": f"TOKEN={VALUE}"}
    others |= {"local_settings.py": "SECRET_KEY = read_secret_key()", "config.yml": "token: tracked-fixture-1"}
    others |= {"src/credentials/VERSION": "release-2026-b17", "local-tokens.py": "token = next_token_12()"}
    nested = {"auth": {"useToken": True, "refreshToken": None, "credentials": [], "maxToken": 4096}, "port": 1}
    others |= {"local.json": json.dumps(nested, indent=1), "local-flat.json": json.dumps(nested)}
    others |= {"local.yml": "secret: |\n  text\nauth: {}\n"}
    files = {".env": text, ".env.example": "API_KEY=from-the-template-1", **others}
    mask = learnt(tmp_path / "repo", files, '[sandbox]\nread = [".env.test"]')
    everything = "\n".join([*files.values(), "/home/me/.ssh/id_work"])
    assert mask.hide(everything) == everything


def test_a_weak_password_is_masked_only_where_it_is_one(tmp_path):
    mask = learnt(tmp_path / "repo", {".envrc": "DB_PASSWORD=quince\nDB=mysql://me:medlar@db/x\n"})
    assert mask.hide("quince medlar DB_PASSWORD=quince //me:medlar@db") == (
        "quince medlar DB_PASSWORD=[secret hidden: DB_PASSWORD] //me:[secret hidden: password]@db"
    )


def test_a_token_that_was_cut_is_not_shown_nearly_whole():
    (mask := Mask()).add(token := RANDOM + RANDOM[::-1])
    for cut in range(len(token)):
        assert all(len(MARKER.sub("", mask.hide(part))) < len(RANDOM) for part in (token[:cut], token[cut:]))


def test_masking_is_complete_reversible_and_leaves_the_log_readable():
    rng = random.Random(7)
    for _ in range(200):
        values = ["".join(rng.choices('ab1"\\/é %\t[]', k=rng.randint(12, 20))).strip() + "9" * 8 for _ in range(3)]
        mask = Mask()
        for value in (*values, "tool_finished"):
            mask.add(value, rng.choice(["A", "B c"]))
        text = " | ".join(rng.choices([*values, "plain", "\n"], k=8))
        shown = mask.hide(text)
        assert not any(value in shown for value in values) and mask.hide(shown) == shown and mask.reveal(shown) == text
        assert log.decode(log.encode_masked(ev.ToolFinished("main", "1", text), mask)).text == shown
    record = ev.WritePending(1, "tool_finished/a.py", None, "main")
    assert log.decode(log.encode_masked(record, mask)) == record


async def test_no_tool_check_or_attachment_shows_a_value(user, monkeypatch):
    token = "ghp_" + RANDOM + RANDOM[:12]
    monkeypatch.setenv("DEPLOY_TOKEN", "dummy-from-variable-1")
    user.harness.config = '[checks]\ntests = "cat api/.envrc; false"'
    user.repo.commit({".gitignore": ".envrc\n.npmrc\n", "app.py": f"A = 'dummy-from-variable-1'\nB = '{token}'\n"})
    user.repo.write({"api/.envrc": f"TOKEN={VALUE}\n"})
    user.repo.git("remote", "add", "origin", "https://ci:dummy-in-remote-2@git.invalid/shop.git")
    await user.open(permissions="full")
    user.driver.submit(Prompt("See @api/.envrc"))
    await user.driver.rest()
    made = "printf '_authToken=dummy-%s' made-later-3 > .npmrc; cat .npmrc"
    await user.turn("grep -rn TOKEN .; git remote -v", call("read", path="app.py"), made, write("a.txt"))
    kept = everything_kept(user) + repr(user.driver.events)
    assert user.status == "failed" and "api/.envrc:1:TOKEN=[secret hidden: TOKEN]" in user.shown
    assert not [one for one in (VALUE, token, "dummy-from-v", "dummy-in-remote", "dummy-made-later") if one in kept]


async def test_a_marker_is_never_written_but_its_line_can_be_edited(user):
    user.repo.write({".envrc": f"TOKEN={VALUE}\n", "app.py": (source := f"token = '{VALUE}'\nsize = 1\n")})
    shown = "token = '[secret hidden: TOKEN]'\n"
    attempts = [write("app.py", shown), call("edit", path="app.py", old="size = 1", new=shown), f'echo "{shown}" > b']
    await user.turn(call("read", path="app.py"), *attempts)
    assert shown in user.shown and [one.ok for one in user.results] == [True, False, False, False]
    assert user.repo.read("app.py").decode() == source and not user.repo.has("b")
    await user.turn(call("edit", path="app.py", old=shown, new="token = None\n"))
    assert user.repo.read("app.py") == b"token = None\nsize = 1\n" and VALUE not in everything_kept(user)


def test_a_file_that_two_calls_read_at_once_is_masked_for_both(tmp_path):
    file, line = tmp_path / "secrets.json", threading.Barrier(4)
    file.write_text(json.dumps({f"password_{n}": f"{VALUE}-{n}" for n in range(100)}, indent=1))
    config = configured(tmp_path, "")
    sources = Secrets(config).sources

    def shown(_):
        line.wait()
        sources.learn_file(file)
        return config.mask.hide(f"{VALUE}-99")

    with ThreadPoolExecutor(4) as pool:
        assert VALUE not in "".join(pool.map(shown, range(4)))
