"""The image that `run` built, the Debian package in it, and the files that deploy it.

buildah runs each command in a chroot, with the image's user, variables and working folder.
"""

import configparser
import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from string import Template
from urllib.parse import urlsplit

import grpc
import pytest
import yaml

from support import otlp
from support.model import cpu_profile
from support.product import PATIENCE, ROOT, environment, wait_until
from support.pyroscope import CPU, QUERIER, basic

PROFILE = cpu_profile({"main;work": 3})
TOP = "SELECT leaf, sum(value) FROM samples JOIN stacks USING (stack_id) GROUP BY 1"


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


class Container:
    """`options` are those of `docker run`."""

    def __init__(self):
        self.name = output("buildah", "from", "localhost/profstore")
        self.root = Path(output("buildah", "mount", self.name))
        image = json.loads(output("buildah", "inspect", "--type", "image", "localhost/profstore"))
        self.config = image["Docker"]["config"]
        # Unlike Docker, buildah would mount a volume of its own over the one that it is given.
        output("buildah", "config", "--volume", "/data-", self.name)

    def command(self, options, command):
        return ["buildah", "run", *options, self.name, "--", *command]

    def run(self, options, *command):
        return output(*self.command(options, command))

    def is_healthy(self, options):
        kind, *check = self.config["Healthcheck"]["Test"]
        assert kind == "CMD"
        return not subprocess.run(
            self.command(options, check), capture_output=True, check=False
        ).returncode

    @contextmanager
    def serving(self, options, command=None):
        command = command or self.config["Entrypoint"] + self.config["Cmd"]
        with subprocess.Popen(self.command(options, command), stdin=subprocess.DEVNULL) as buildah:
            try:
                wait_until(lambda: buildah.poll() is not None or self.is_healthy(options))
                assert buildah.poll() is None
                yield
            finally:
                if buildah.poll() is None:
                    os.kill(program_under(buildah.pid), signal.Signals[self.config["StopSignal"]])
        assert buildah.returncode == 0
        assert not self.is_healthy(options)


def program_under(pid):
    while Path(f"/proc/{pid}/comm").read_text() != "profstore\n":
        lists = Path(f"/proc/{pid}/task").glob("*/children")
        (pid,) = [int(child) for children in lists for child in children.read_text().split()]
    return pid


@pytest.fixture(scope="module")
def container():
    return Container()


@pytest.fixture
def volume(container):
    """Like a new named volume, it starts as a copy of the image's folder."""
    with tempfile.TemporaryDirectory() as parent:
        os.chmod(parent, 0o755)
        output("cp", "--archive", container.root / "data", parent)
        yield Path(parent) / "data"


def send(address, token=None):
    metadata = [("authorization", f"Bearer {token}")] if token else []
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        try:
            export = channel.unary_unary(otlp.EXPORT)
            export(otlp.encode([PROFILE]), PATIENCE, metadata, wait_for_ready=True)
        except grpc.RpcError as error:
            return error.code().name
    return "OK"


def test_ingest_restart_and_query(container, volume):
    assert container.config["Volumes"] == {"/data": {}}
    options = ["--volume", f"{volume}:/data"]
    assert container.run(options, "id", "-u") == "10001"

    def top():
        return container.run(options, "profstore", "sql", "--format", "csv", TOP).splitlines()[1:]

    with container.serving(options):
        token = container.run(options, "profstore", "token", "send")
        assert send("127.0.0.2:4317") == "UNAUTHENTICATED"
        assert send("127.0.0.2:4317", token) == "OK"
        assert top() == ["work,3"]
    with container.serving(options):
        assert send("127.0.0.2:4317", token) == "OK"  # a retry, with the token that was kept
        assert top() == ["work,3"]
    assert {path.stat().st_uid for path in volume.iterdir()} == {10001}


def test_the_hosts_user_reads_the_file_running_or_stopped(container, volume):
    user = 4242  # unknown to the image
    os.chown(volume, user, user)
    options = ["--volume", f"{volume}:/data", "--user", f"{user}:{user}"]
    options += ["--env", "PROFSTORE_OPEN_SEND=true"]

    def top():
        return output("sqlite3", "-init", os.devnull, volume / "profstore.db", TOP, user=user)

    with container.serving(options):
        assert send("127.0.0.1:4317") == "OK"
        assert top() == "work|3"
    assert top() == "work|3"


def test_the_packages_service(container, volume):
    unit = configparser.ConfigParser()
    unit.read(container.root / "usr/lib/systemd/system/profstore.service")
    service = unit["Service"]
    assert service["WorkingDirectory"] == "/var/lib/" + service["StateDirectory"]
    verify = ["systemd-analyze", "verify", "--man=no", "--recursive-errors=no"]
    said = subprocess.check_output(
        [*verify, f"--root={container.root}", "profstore.service"], stderr=subprocess.STDOUT
    )
    assert said == b""

    # As systemd would: without the image's variables, as its user, in its folder.
    folder = service["WorkingDirectory"]
    options = ["--volume", f"{volume}:{folder}", "--workingdir", folder, "--user", service["User"]]
    options += ["--env", f"PROFSTORE_DB={folder}/profstore.db"]  # for the health check
    with container.serving(options, ["env", "-i", *shlex.split(service["ExecStart"])]):
        assert send("127.0.0.1:4317") == "OK"
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.2", 4318))
    assert output("sqlite3", volume / "profstore.db", TOP) == "work|3"


def test_the_package_makes_its_user_and_leaves_data_behind():
    container = Container()
    script = """
        dpkg --verify profstore
        dpkg --status profstore | grep -A1 ^Conffiles | grep /etc/profstore/profstore.ini
        test -s /usr/share/man/man1/profstore.1.gz -a -s /usr/lib/profstore/profstore.so
        userdel profstore
        dpkg-reconfigure --frontend=noninteractive profstore
        install -D -o profstore /dev/null /var/lib/profstore/profstore.db
        dpkg --purge profstore
        test ! -e /usr/bin/profstore -a ! -e /etc/profstore -a -e /var/lib/profstore/profstore.db
    """
    container.run(["--user", "0"], "sh", "-exc", script)


@pytest.fixture
def compose(tmp_path):
    """The services, after the documented steps."""
    folder = Path(shutil.copytree(ROOT / "docker", tmp_path / "docker"))
    (folder / ".env").unlink(missing_ok=True)
    output(folder / "make-env")
    assert (folder / ".env").stat().st_mode & 0o077 == 0
    command = ["docker-compose", "--file", folder / "compose.yaml", "--profile", "grafana"]
    return yaml.safe_load(output(*command, "config"))["services"]


def mounted(service):
    """The one file that a service takes from the host."""
    (path,) = [volume.split(":")[0] for volume in service["volumes"] if ".yaml:" in volume]
    return Path(path)


def test_compose_from_its_collector_to_grafanas_data_source(container, volume, compose):
    options = ["--volume", f"{volume}:/data"]
    for name, value in compose["profstore"]["environment"].items():
        options += ["--env", f"{name}={value}"]
    collector, grafana = compose["collector"], compose["grafana"]
    profiler = yaml.safe_load(mounted(compose["profiler"]).read_text())
    assert profiler["exporters"]["otlp_grpc"]["endpoint"] == "collector:4317"
    (source,) = yaml.safe_load(mounted(grafana).read_text())["datasources"]
    password = Template(source["secureJsonData"]["basicAuthPassword"])

    # Here the containers share one address, and have no names.
    settings = mounted(collector)
    text = settings.read_text().replace("0.0.0.0:4317", "127.0.0.1:14317")
    settings.write_text(text.replace("profstore:4317", "127.0.0.1:4317"))
    command = [os.environ["COLLECTOR"], f"--config={settings}", *collector["command"][1:]]
    with (
        container.serving(options),
        subprocess.Popen(command, env=environment(collector["environment"])) as process,
    ):
        try:
            assert send("127.0.0.1:14317") == "OK"
            assert wait_until(lambda: hosts_in_grafana(source, password, grafana)) == [
                socket.gethostname()
            ]
        finally:
            process.terminate()


def hosts_in_grafana(source, password, grafana):
    headers = basic(password.substitute(grafana["environment"]))
    headers |= {"Host": urlsplit(source["url"]).netloc, "Content-Type": "application/json"}
    body = json.dumps({"name": "host_name", "matchers": [f'{{__profile_type__="{CPU}"}}']})
    with closing(HTTPConnection("127.0.0.1", urlsplit(source["url"]).port)) as connection:
        connection.request("POST", f"/{QUERIER}LabelValues", body, headers)
        response = connection.getresponse()
        assert response.status == 200
        return json.load(response).get("names")


def test_kubernetes(container, volume):
    files = sorted((ROOT / "docker" / "kubernetes").glob("*.yaml"))
    output(Path(os.environ["KUBERNETES_TOOLS"]) / "kubernetes-validate", "--strict", *files)

    found = {one["kind"]: one for file in files for one in yaml.safe_load_all(file.read_text())}
    collector = yaml.safe_load(found["ConfigMap"]["data"]["collector.yaml"])
    for role, names in collector["service"]["pipelines"]["profiles"].items():
        assert set(names) == set(collector[role])

    (spec,) = found["StatefulSet"]["spec"]["template"]["spec"]["containers"]
    ports = {port["name"]: port["containerPort"] for port in spec["ports"]}
    options = ["--volume", f"{volume}:/data"]
    for variable in spec["env"]:
        options += ["--env", f"{variable['name']}={variable.get('value', 'secret' * 6)}"]
    with container.serving(options):
        assert send(f"127.0.0.2:{ports['grpc']}", "secret" * 6) == "OK"
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            get = spec[probe]["httpGet"]
            with closing(HTTPConnection("127.0.0.2", ports[get["port"]])) as connection:
                connection.request("GET", get["path"])
                assert connection.getresponse().status == 200
