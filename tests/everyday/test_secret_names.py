"""One classifier says which names are secret, and a placeholder is no value under any of them."""

import random
import string

import pytest

from sisyphus_agents.protocol.secret_names import Secrecy, is_named_like_a_secret, may_hold_settings, secrecy_of
from sisyphus_agents.workspace import secret_values

SECRET = """
    DBPASS PGPASSWORD MYSQL_PWD dbPassword SMTP_PW db.pass ROOTPW bindpw DB_PASSWD APIKEY apiKey x-api-key AUTHTOKEN
    _authToken GH_PAT SECRET_KEY_BASE API_TOKEN_2 STRIPE_KEY_LIVE clientSecret SSHPASS KEY Authorization WIFI_PSK
    PUBLIC_DB_PASSWORD NO_REPLY_PASSWORD DBPWD PASSWORD1 adminpass KEYSTORE_PASSPHRASE
"""
PLAIN = """
    PASSENGER_COUNT BYPASS COMPASS TOKENIZER MAX_TOKENS PWD KEYBOARD OLDPWD CACHE_BYPASS maxOutputTokens EOS_TOKEN
    MONKEY GIT_ASKPASS GIT_AUTHOR_NAME SSH_AUTH_SOCK GIT_CONFIG_KEY_0 PATH PATTERN SECRETARY PASSPORT KEYWORDS
    TOKEN_URL PASSWORD_MIN_LENGTH primaryKey NEXT_PUBLIC_MAPS_KEY USE_AUTH FIRST_PASS PASS_RATE
    TOKENIZERS_PARALLELISM
"""
PLACEHOLDERS = [
    *("${PASSWORD}", "$PASSWORD", "$db_pass2", "$dbPassword", "{settings.neo4j_password}", "%(db2_password_v1)s"),
    *("{{ password }}", "{{vault_db2_password}}", "<password>", "<your-s3-password-here>", "#{pw}", "#{@db2_password}"),
    *("%DB2_PASSWORD_PROD%", "$(DB2_PASSWORD_PROD)", "${process.env.S3_PASSWORD}", "{quote_plus(cfg.db2_pw)}", "%s"),
    *("{}", "${{ secrets.S3_TOKEN }}", "<%= ENV.db2 %>", "[YOUR-PASSWORD]", "$config->db2_password", "${db2Pass1}"),
]


@pytest.mark.parametrize("name", SECRET.split())
def test_a_secret_name_counts_for_variables_settings_and_files(name):
    assert secrecy_of(name) is Secrecy.SECRET
    assert secret_values.is_secret_variable(name, "x")
    assert "Fig-Lime-73q" in [found.value for found in secret_values.in_settings(f"{name} = Fig-Lime-73q\n")]
    assert is_named_like_a_secret(f"{name}.dat") and may_hold_settings(f"{name}.dat")


@pytest.mark.parametrize("name", PLAIN.split())
def test_a_plain_name_counts_for_neither_variables_nor_settings(name):
    assert secrecy_of(name) is Secrecy.PLAIN
    assert not secret_values.is_secret_variable(name, "Fig-Lime-73q")
    assert not list(secret_values.in_settings(f"{name} = Fig-Lime-73q\n"))


def test_under_a_doubtful_name_the_value_decides():
    assert list(secret_values.named("API_KEY_WORK", "Fig-Lime-73q"))
    assert not list(secret_values.named("PASSWORD_HASHER", "argon2"))
    assert not secret_values.is_secret_variable("SUMMARY_TOKENS", "4096")


@pytest.mark.parametrize("placeholder", PLACEHOLDERS)
def test_a_placeholder_is_no_secret(placeholder):
    lines = [f"DB_PASSWORD={placeholder}", f'password: "{placeholder}"', f"URL=amqp://app:{placeholder}@queue/"]
    lines += [f"URL=https://{placeholder}@git.invalid", f"DSN=host=db;Pwd={placeholder};", "x://${U:-a}:${P}@db"]
    assert not list(secret_values.in_secret_file(".env", "\n".join(lines)))


def test_the_default_of_a_placeholder_is_a_value():
    assert [found.value for found in secret_values.named("DBPASS", "${DBPASS:-Fig-Lime-73q}")] == ["Fig-Lime-73q"]


def test_a_generated_password_is_not_taken_for_a_placeholder():
    rng = random.Random(5)
    alphabet = string.ascii_letters + string.digits + "${}<>%#()[]_.-"
    passwords = ["".join(rng.choices(alphabet, k=20)) for _ in range(2000)]
    passwords += ["$up3rS3cret9", "pa$$word-2031", "{8f3a9c1e-77b2-4c1d-9e0f}", "Tr0ub4dor{x}&3kQ", "Fig$Lime73q"]
    missed = [password for password in passwords if not list(secret_values.named("DBPASS", password))]
    assert not missed
