"""Flags, PROFSTORE_* variables and the config file."""

import re

import pytest

from support.model import cpu_profile
from support.ports import metrics
from support.product import ROOT, run

MIB = 2**20
EXAMPLE = ROOT / "config" / "profstore.ini"


def store_named_by(tmp_path, *args, **options):
    """Which file `status` looks for. It says so, since there is none."""
    message = run("status", *args, status=1, cwd=tmp_path, **options).stderr
    return re.match(r"profstore: (.*): no such file", message)[1]


def test_a_flag_wins_over_a_variable_and_that_over_the_file(tmp_path):
    (tmp_path / "a.ini").write_text("db = file.db\n")
    config = {"PROFSTORE_CONFIG": "a.ini"}
    both = config | {"PROFSTORE_DB": "variable.db"}

    assert store_named_by(tmp_path) == "profstore.db"
    assert store_named_by(tmp_path, "--config", "a.ini") == "file.db"
    assert store_named_by(tmp_path, env=config | {"PROFSTORE_DB": ""}) == "file.db"
    assert store_named_by(tmp_path, env=both) == "variable.db"
    assert store_named_by(tmp_path, "--db=flag.db", env=both) == "flag.db"


def test_the_server_takes_all_three(serve, db, tmp_path):
    config = tmp_path / "a.ini"
    config.write_text("memory = 100MiB\nretention = 1d\nmax_size = 1GB\n")
    env = {"PROFSTORE_RETENTION": "2d", "PROFSTORE_MAX_SIZE": "2GB"}
    server = serve("--config", config, "--max-size", "3GB", env=env)

    settings = db.run("status", "--format", "json").json()["server"]

    assert metrics(server)["profstore_memory_budget_bytes"] == 100 * MIB
    assert (settings["retention"], settings["max_size"]) == (2 * 86400 * 10**9, 3 * 10**9)


def test_a_file_on_the_command_line_wins_over_a_server_in_the_settings(db):
    db.load(cpu_profile())

    assert "1 profile, 1 sample" in db.run("status", env={"PROFSTORE_SERVER": "unused:"}).stdout
    assert "not both" in db.run("status", "--server", "unused:", status=2).stderr


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffdb = my.db\r\nmemory = 1GB\r\n",
        "\n\n; note\n# note\n[store]\nmemory = 1 GB\n\t  db\t=\tmy.db  \n\n",
        "DB=my.db",
        "\xa0db\xa0=\xa0my.db\xa0\n",
        'db: "my.db"\n',
        "db = 'my.db'  # the store\n",
        "retention =\n--db = my.db ; the store\n",
    ],
    ids=repr,
)
def test_config_files_as_people_save_them(tmp_path, text):
    (tmp_path / "a.ini").write_bytes(text.encode())

    assert store_named_by(tmp_path, "--config", "a.ini") == "my.db"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"\nretension = 1d\n", r"a.ini, line 2: .*did you mean 'retention'"),
        (b"retention = 14\n", r"line 1: retention: '14' is not a duration with a unit"),
        (b"max-size = 20\n", r"max-size: '20' is less than"),
        (b"max-size = 1,5GB\n", r"'1,5GB' is not a size"),
        (b"open-send = maybe\n", r"true or false"),
        (b"db = a\n[other]\ndb = b\n", r"line 3: db is set twice"),
        (b"# note\nmemory 1GB\n", r"line 2: expected NAME = VALUE"),
        (b"db = a\rmemory = 1GB\r", r"CR alone"),
        ("db = a\n".encode("utf-16"), r"save it as UTF-8"),
        (b"db = " + b"a" * 9000, r"line 1: .*longer"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_wrong_config_file_names_its_line(tmp_path, data, cause):
    (tmp_path / "a.ini").write_bytes(data)

    assert re.search(cause, run("status", "--config", "a.ini", status=2, cwd=tmp_path).stderr)


def test_wrong_flags_and_variables_are_named(db):
    for args, env, cause in [
        (["--memroy", "1GB"], {}, "did you mean '--memory'"),
        (["--memory", "--open-send"], {}, "--memory needs a value"),
        (["--retention", ""], {}, "--retention needs a value"),
        (["--config", "missing.ini"], {}, "missing.ini"),
        (["--grpc", "http://localhost:1"], {}, "--grpc: 'http://localhost:1' is not HOST:PORT"),
        (["--http", "127.0.0.1:65536"], {}, "--http"),
        ([], {"PROFSTORE_MEMORY": "lots"}, "PROFSTORE_MEMORY: 'lots' is not a size"),
    ]:
        free = {"PROFSTORE_GRPC": "127.0.0.1:0", "PROFSTORE_HTTP": "127.0.0.1:0"}
        assert cause in db.run("serve", *args, env=free | env, status=2).stderr
    assert not db.path.exists()


def test_a_mistyped_variable_is_logged_but_not_those_of_kubernetes(serve):
    env = {"PROFSTORE_PORT": "tcp://service:4317", "PROFSTORE_SERVICE_PORT_GRPC": "4317"}

    log = serve(env=env | {"PROFSTORE_RETENSION": "1d"}).log

    assert re.findall(r"PROFSTORE_\w+", log) == ["PROFSTORE_RETENSION"]


def test_the_example_file_is_valid_and_shows_the_defaults(tmp_path):
    lines = re.findall(r"^# ([a-z-]+ = .*)$", EXAMPLE.read_text(), re.MULTILINE)
    (tmp_path / "a.ini").write_text("\n".join(lines))
    described = " ".join(run("serve", "--help").stdout.split())

    assert len(lines) > 10
    for config in EXAMPLE, "a.ini":
        assert store_named_by(tmp_path, "--config", config) == "profstore.db"
    for name, value in (line.split(" = ") for line in lines):
        if "example" not in value and value != "false":
            assert re.search(rf"--{name} [A-Z:]+ [^(]*\(default: {value}\)", described), name


def test_the_manual_has_every_option_of_the_server():
    manual = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    options = re.findall(r"^  (--[a-z-]+)", run("serve", "--help").stdout, re.MULTILINE)

    assert len(options) > 10 and not [option for option in options if option not in manual]
