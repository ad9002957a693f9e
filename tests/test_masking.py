import json

import pytest

from orbit.masking import MASK, mask

RANDOM = "a1B2c3D4e5F6g7H8" * 2


@pytest.mark.parametrize(
    ("around", "secret"),
    [
        ("AuthenticationError: bad key {}.", "sk-" + "proj-" + RANDOM),
        ("got 'first\\n{}'", "ghp" + "_" + RANDOM),
        ("id {} is unknown", "AKIA" + "ABCDEFGH12345678"),
        ("cookie {}", "eyJ" + "hbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln"),
        ("zai {}", "0123456789abcdef" * 2 + ".AbCdEfGh12345678"),
        ("postgres://app:{}@db:5432/shop", "p@ss:word"),
        ("https://{}@host.example/repo.git", RANDOM),
        ("{{'Authorization': 'Bearer {}'}}", "abc123def456"),
        ('password = "{}"', "correct horse"),
        ('DB_PASSWORD: Final[str] = "{}"', "swordfish"),
        ("connect(user='a', passwd='{}')", "it\\'s"),
        ('{{"clientSecret": "{}"}}', "swordfish"),
        ('{{\\"api_key\\": \\"{}\\"}}', "swordfish"),
        ("settings['SECRET_KEY'] = b'{}'", "swordfish"),
        ('os.getenv("API_KEY", "{}")', "hunter22"),
        ("export DB_PASS={}\n", "swordfish"),
        ("password: {}\n", "hunter2"),
        ("GET /items?token={}&page=2", "abc123def456ghi"),
        ('key = "{}"', RANDOM),
        ('key = "user=a password={}"', "hunter2"),
        (
            "-----BEGIN RSA PRIVATE KEY-----{}\n-----END RSA PRIVATE KEY-----",
            f"\n{RANDOM}\n{RANDOM}\nAb==",
        ),
    ],
)
def test_a_secret_goes_and_its_surroundings_stay(around, secret):
    masked = mask(around.format(secret))
    assert masked == around.format(MASK)
    assert mask(masked) == masked


@pytest.mark.parametrize(
    "code",
    [
        "token = next(tokens)",
        "key = row[0]",
        'key = "user_2024_profile"',
        'if token == "(" or token == "number":',
        "def login(user: str, password: str, api_key: str | None = None) -> Token:",
        "connect(password=password2, api_key=self.api_key, secret=b64decode(data))",
        "secret = 4242",
        "secret = n*2+x1",
        'password = getpass("Password: ") or input("again")',
        'API_KEY = os.environ["API_KEY"]',
        'fields = ["password", "address1_line"]',
        'url = f"postgres://{user}:{password}@{host}:5432/db"',
        'headers = {"Authorization": f"Bearer {token}"}',
        "ssh://git@host.example:22/repo.git",
        'text.startswith("-----BEGIN PRIVATE KEY-----"):',
        "sorted(rows, key=operator.itemgetter(1)); max_tokens=4096",
        "Basic authentication is described in sk-learn-style-documentation",
        "KeyError: 'token'",
        '[{"ask": "Password:"}, {"ask": "Again"}]',
        'line = "password="+word+"&next"',
    ],
)
def test_ordinary_code_is_left_alone(code):
    assert mask(code) == code


def test_values_of_secret_variables_go_wherever_they_stand(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "Open-Sesame")
    monkeypatch.setenv("POSTGRES_PASSWORD", "postgres")
    monkeypatch.setenv("KEY_FILE", "/etc/shop/key")
    text = "Open-Sesame postgres /etc/shop/key named"
    assert mask(text, ["named", ""]) == f"{MASK} postgres /etc/shop/key {MASK}"


def test_a_secret_that_pytest_shortened_goes_too(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "Open-Sesame-and-then-some")
    shortened = f"{RANDOM[:12]}...{RANDOM[-13:]}"
    assert mask(f'secret = "{RANDOM}"\n{shortened}') == f'secret = "{MASK}"\n{MASK}'
    assert mask(f"'sk-{RANDOM[:9]}...{RANDOM[-13:]}' == 'Open-Sesa...then-some'") == f"'{MASK}' == '{MASK}'"
    assert mask(f"'{shortened}' Connecting...") == f"'{shortened}' Connecting..."


def test_json_stays_json():
    text = json.dumps({"interface": 'password = "swordfish"\nx = 1', "secret": 'a"b"c'})
    assert json.loads(mask(text)) == {"interface": f'password = "{MASK}"\nx = 1', "secret": MASK}


@pytest.mark.parametrize(
    "unit", ["eyJ", "key", "key:", "...", "://", "sk-", " ", "key='", "PRIVATE KEY----- "]
)
def test_long_runs_come_back_whole(unit):
    """At this size a pattern that backtracks would not finish."""
    assert mask(unit * 50_000) == unit * 50_000
