"""The program itself: flags, files, signals, systemd's protocol and the commands."""

import fcntl
import os
import pty
import re
import signal
import socket
import subprocess
import tempfile
import termios

import pymysql
import pytest

from harness import BINARY, DEADLINE, HOST, ROOT, Daemon, free_port, wait_for, wait_until
from wire import Request

ANY_PORTS = ("--port=0", "--pinba-port=0", f"--pinba-address={HOST}")


def pinbad(*arguments, stdin="", env=None):
    inherited = {name: value for name, value in os.environ.items()
                 if not name.startswith(("PINBAD_", "MYSQL_", "NOTIFY_"))}
    return subprocess.run([BINARY, *map(str, arguments)], input=stdin, env={**inherited, **(env or {})},
                          capture_output=True, text=True, timeout=DEADLINE)


def refusal(*arguments, **options):
    result = pinbad(*arguments, **options)
    assert result.returncode == 1, result
    assert "Sanitizer" not in result.stderr
    return result.stderr


def reload(daemon):
    """Returns what the reload logged."""
    start = len(daemon.log())
    os.kill(daemon.pid, signal.SIGHUP)
    return wait_until(lambda: daemon.log()[start:], lambda log: re.search("settings reloaded|reload failed", log))


def can_log_in(daemon, user, password):
    try:
        daemon.connect(user=user, password=password).close()
    except pymysql.OperationalError as error:
        assert error.args[0] == 1045
        return False
    return True


def scripts(daemon):
    return dict(daemon.query("SELECT script_name, req_count FROM report_by_script_name"))


def test_help_and_version():
    assert re.fullmatch(r"pinbad \d+\.\d+\.\d+\n", pinbad("--version").stdout)
    result = pinbad("--help")
    assert result.returncode == 0
    assert re.search(r"--pinba-pool-memory=SIZE\n.*resident as it fills", result.stdout)


def test_the_log_names_both_listeners_and_who_may_send(daemon):
    assert (f"SQL on {HOST}:{daemon.port}; packets on UDP {HOST}:{daemon.udp_port} from loopback and private addresses"
            in daemon.log())
    assert "root may log in from this machine (loopback) with no password" in daemon.log()


def test_settings_show_as_variables_but_passwords_do_not(start_daemon, tmp_path):
    file = tmp_path / "my.cnf"
    file.write_bytes(b"\xef\xbb\xbf[mysqld]\r\nport = 1\r\npinba_stats_history = '60'\r\npinba_temp_pool_size = 99\r\n")
    daemon = start_daemon("--defaults-file", str(file), "--log-level=debug",
                          "--account=viewer:read-only:password:hunter3",
                          env={"MYSQL_ROOT_PASSWORD": "hunter2", "PINBAD_QUERY_MEMORY": "64M",
                               "PINBAD_PORT": "tcp://192.0.2.1:3306"})
    assert daemon.query("SELECT @@pinba_stats_history, @@query_memory, @@port") == [(60, 64 << 20, daemon.port)]
    assert "hunter" not in str(daemon.query("SHOW VARIABLES")) + daemon.log()
    assert "my.cnf:4: pinba_temp_pool_size has no effect" in daemon.log()


@pytest.mark.parametrize("flag, message", [
    ("--pinba-prot=1", "did you mean pinba_port?"),
    ("--pinba-stats-history=soon", "--pinba-stats-history: 'soon' is not a number"),
    ("--pinba-address=127.0.0.256", "is not an IP address"),
    ("--bind-address=0.0.0.0", "needs a password"),
    ("--bind-address=0", "needs a password"),
    ("--bind-address=[::]", "needs a password"),
    ("--bind-address=127.0.0.1,,::1", "bind_address '' is not an address"),
    ("--socket=/" + "x" * 120, "the path is longer than"),
    (f"--datadir={__file__}", "Not a directory"),
    ("--ssl-cert=/nonexistent.pem", "/nonexistent.pem"),
    ("--account=a:admin:hash:nonsense", "hash"),
])
def test_a_bad_setting_fails_the_start_and_the_check_alike(flag, message):
    assert message in refusal(*ANY_PORTS, flag)
    assert message in refusal("--check-config", flag)


def test_the_check_binds_and_writes_nothing(daemon, tmp_path):
    result = pinbad("--check-config", f"--port={daemon.port}", f"--datadir={tmp_path / 'new'}")
    assert (result.returncode, result.stdout) == (0, "The settings are valid.\n")
    assert not (tmp_path / "new").exists()


def test_a_second_daemon_takes_nothing_from_the_first(start_daemon, tmp_path):
    http_port, unix_socket = free_port(), tmp_path / "s"
    first = start_daemon(f"--http-port={http_port}", f"--socket={unix_socket}")
    for name, value in [("port", first.port), ("pinba-port", first.udp_port), ("http-port", http_port),
                        ("socket", unix_socket), ("datadir", first.datadir)]:
        assert str(value) in refusal(*ANY_PORTS, f"--{name}={value}").splitlines()[-1]
    first.send([Request()])
    wait_for(lambda: scripts(first), {"/index.php": 1})
    first.connect(unix_socket=str(unix_socket)).close()


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_it_stops_cleanly_under_traffic_and_a_long_query(start_daemon, cleanup, tmp_path, how):
    daemon = start_daemon(f"--socket={tmp_path / 's'}", "--pinba-threads=2", "--query-time-max=1h")
    demo = cleanup.enter_context(subprocess.Popen(
        [BINARY, "demo", f"--to={HOST}:{daemon.udp_port}", "--rate=300", "--seconds=120"], stdout=subprocess.DEVNULL))
    cleanup.callback(demo.terminate)
    wait_until(lambda: daemon.value("SELECT COUNT(*) FROM request") >= 200)

    endless = "SELECT SUM(a.req_time * b.req_time + c.id * d.req_time) FROM request a, request b, request c, request d"
    connection = daemon.connect()
    connection._execute_command(pymysql.constants.COMMAND.COM_QUERY, endless)
    wait_until(lambda: "SUM(a.req_time" in str(daemon.query("SHOW PROCESSLIST")))

    daemon.stop(how)
    assert daemon.log().endswith("stopped\n")
    assert not (tmp_path / "s").exists()


def test_a_blocked_standard_error_holds_nothing_up_and_dropped_lines_are_counted(tmp_path, cleanup):
    daemon = Daemon(tmp_path, ["--log-level=debug"])
    process = cleanup.enter_context(subprocess.Popen(daemon.command, stderr=subprocess.PIPE, env=daemon.env))
    cleanup.callback(process.kill)
    fcntl.fcntl(process.stderr, fcntl.F_SETPIPE_SZ, 4096)
    assert any(b" is ready: " in line for line in process.stderr)

    for _ in range(1200):  # A line each, and nobody reads them.
        with socket.create_connection((HOST, daemon.port), DEADLINE) as client:
            client.sendall(bytes(4))
            while client.recv(1000):
                pass
    daemon.send([b"garbage", Request()])
    wait_for(lambda: scripts(daemon), {"/index.php": 1})

    process.terminate()
    log = process.communicate(timeout=DEADLINE)[1].decode()
    assert "dropped a datagram" in log and "lines so far were dropped" in log and log.endswith("stopped\n")


def test_a_reload_changes_accounts_rules_and_nothing_else(start_daemon, tmp_path):
    file, password = tmp_path / "pinbad.conf", tmp_path / "password"
    password.write_text("first\n")
    account = f"[pinbad]\naccount = viewer:read-only:file:{password}\n"
    file.write_text(account)
    daemon = start_daemon(f"--defaults-file={file}")
    assert can_log_in(daemon, "viewer", "first")

    password.write_text("second\n")
    file.write_text(account + "pinba_rewrite = /\\d+ -> /{id}\npinba_stats_history = 5\nlog_level = debug\n")
    assert "only a restart can change pinba_stats_history" in reload(daemon)
    assert can_log_in(daemon, "viewer", "second")
    assert not can_log_in(daemon, "viewer", "first")
    assert daemon.query("SELECT @@pinba_stats_history, @@log_level") == [(900, "debug")]
    daemon.send([Request(script="/user/1"), Request(script="/user/22")])
    wait_for(lambda: scripts(daemon), {"/user/{id}": 2})

    file.write_text("[pinbad]\npinba_allow = 192.0.2.0/24\n")
    reload(daemon)
    daemon.send([Request()])
    assert daemon.counter("Pinba_datagrams_dropped_not_allowed") == 1


@pytest.mark.parametrize("fault, message", [
    ("pinba_alow = all", "pinbad.conf:3: unknown setting"),
    ("ssl_cert = /nonexistent.pem", "/nonexistent.pem"),
])
def test_a_bad_file_leaves_the_old_settings_in_force(start_daemon, tmp_path, fault, message):
    file = tmp_path / "pinbad.conf"
    file.write_text("[pinbad]\naccount = viewer:read-only:password:secret\n")
    daemon = start_daemon(f"--defaults-file={file}")
    file.write_text(f"[pinbad]\npinba_allow = 192.0.2.0/24\n{fault}\n")
    log = reload(daemon)
    assert "old settings stay in force" in log and message in log
    assert can_log_in(daemon, "viewer", "secret")
    daemon.send([Request()])
    wait_for(lambda: scripts(daemon), {"/index.php": 1})


def test_systemd_hears_of_readiness_life_reloads_and_the_stop(start_daemon, cleanup, tmp_path):
    manager = cleanup.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    manager.bind(str(tmp_path / "notify"))
    manager.settimeout(DEADLINE)

    def hear(text):
        return wait_until(lambda: manager.recv(4096).decode(), lambda message: text in message)

    daemon = start_daemon(env={"NOTIFY_SOCKET": str(tmp_path / "notify"), "WATCHDOG_USEC": "1500000"})
    assert manager.recv(4096).startswith(b"READY=1\n")
    daemon.send([Request(), b"junk"])
    assert hear("1 datagrams accepted and 1 dropped").startswith("WATCHDOG=1\nSTATUS=")
    os.kill(daemon.pid, signal.SIGHUP)
    hear("RELOADING=1")
    assert manager.recv(4096) == b"READY=1"
    os.kill(daemon.pid, signal.SIGTERM)
    hear("STOPPING=1")


def test_the_unit_gives_up_on_a_bad_setting_but_not_on_a_taken_port(daemon, tmp_path):
    [final] = re.findall(r"^RestartPreventExitStatus=(\d+)$", (ROOT / "systemd/pinbad.service").read_text(), re.M)
    under_systemd = {"NOTIFY_SOCKET": str(tmp_path / "notify")}
    for flag in ["--pinba-prot=1", "--bind-address=0.0.0.0", "--ssl-cert=/nonexistent.pem"]:
        assert pinbad(*ANY_PORTS, flag, env=under_systemd).returncode == int(final)
    for flag in [f"--port={daemon.port}", f"--pinba-port={daemon.udp_port}"]:
        assert pinbad(*ANY_PORTS, flag, env=under_systemd).returncode == 1 != int(final)


def test_lines_for_the_journal_carry_a_priority_and_no_time(tmp_path):
    with (tmp_path / "journal").open("w+") as journal:
        stat = os.fstat(journal.fileno())
        subprocess.run([BINARY, "--port=x"], stderr=journal, timeout=DEADLINE,
                       env={"JOURNAL_STREAM": f"{stat.st_dev}:{stat.st_ino}"})
    assert (tmp_path / "journal").read_text() == "<3>--port: 'x' is not a whole number\n"


def test_it_raises_its_limit_on_open_files(start_daemon):
    daemon = start_daemon(wrapper=["prlimit", "--nofile=64:1000"])
    with open(f"/proc/{daemon.pid}/limits") as limits:
        assert re.search(r"Max open files\s+1000\s+1000", limits.read())


def test_a_hash_stands_for_its_password(start_daemon):
    hashed = pinbad("hash-password", stdin="pass word\r\n").stdout.strip()
    daemon = start_daemon(f"--account=viewer:read-only:hash:{hashed}")
    assert can_log_in(daemon, "viewer", "pass word")
    assert not can_log_in(daemon, "viewer", hashed)
    assert "empty" in refusal("hash-password")


def test_health_tells_a_running_daemon_from_none(start_daemon):
    http = f"--http-port={free_port()}"
    daemon = start_daemon(http, env={"MYSQL_ROOT_PASSWORD": "secret"})
    assert pinbad("health", http, env={"PINBAD_PORT": str(daemon.port)}).returncode == 0
    assert "refused" in refusal("health", f"--port={daemon.port}", f"--http-port={free_port()}")
    assert "not healthy" in refusal("health", f"--port={daemon.port}", f"--http-port={daemon.port}")
    daemon.stop()
    assert f"cannot connect to {HOST}:{daemon.port}" in refusal("health", f"--port={daemon.port}")


def test_health_reaches_a_daemon_that_has_only_a_socket(start_daemon, cleanup):
    path = f"{cleanup.enter_context(tempfile.TemporaryDirectory())}/sock"
    start_daemon(f"--socket={path}")
    assert pinbad("health", "--bind-address=", f"--socket={path}").returncode == 0
    assert "No such file" in refusal("health", "--bind-address=", f"--socket={path}.other")


def test_a_password_typed_at_a_terminal_is_not_echoed(cleanup):
    ours, theirs = pty.openpty()
    cleanup.callback(os.close, ours)
    cleanup.callback(os.close, theirs)
    with subprocess.Popen([BINARY, "hash-password"], stdin=theirs, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE) as process:
        assert process.stderr.read(len("Password: ")) == b"Password: "
        os.write(ours, b"secret\n")
        assert process.stdout.read().decode() == pinbad("hash-password", stdin="secret").stdout
    assert process.returncode == 0
    assert os.read(ours, 100) == b"\r\n"
    assert termios.tcgetattr(theirs)[3] & termios.ECHO


def test_included_directories_are_read_in_order(start_daemon, tmp_path):
    (tmp_path / "conf.d").mkdir()
    for name, seconds in [("20-b.cnf", 20), ("10-a.cnf", 10), ("30-c.cnf.dpkg-old", 30)]:
        (tmp_path / "conf.d" / name).write_text(f"[pinbad]\npinba_stats_history = {seconds}\n")
    (tmp_path / "my.cnf").write_text(f"!includedir {tmp_path}/conf.d\n")
    assert start_daemon(f"--defaults-file={tmp_path}/my.cnf").value("SELECT @@pinba_stats_history") == 20


def test_demo_fills_the_reports(daemon):
    result = pinbad("demo", "--to", f"{HOST}:{daemon.udp_port}", "--rate", 100, "--seconds", 1)
    assert result.stdout.endswith("Sent 100 requests.\n")
    wait_for(lambda: sum(scripts(daemon).values()), 100)
    assert daemon.value("SELECT COUNT(DISTINCT hostname) FROM requests") > 1
    assert daemon.value("SELECT COUNT(*) FROM timers WHERE TAG('group') = 'mysql'") > 10


def test_demo_says_when_nothing_listens():
    assert "nothing listens" in pinbad("demo", f"--to={HOST}:{free_port()}", "--seconds=0.1").stderr


def test_one_host_name_serves_packets_sql_and_http_alike(start_daemon):
    http = free_port()
    daemon = start_daemon("--pinba-address=localhost", f"--bind-address=localhost,[{HOST}]", f"--http-port={http}")
    daemon.send([Request()])
    assert daemon.status()["Pinba_udp_endpoint"] == f"{HOST}:{daemon.udp_port}"
    assert pinbad("health", f"--port={daemon.port}", f"--http-port={http}", f"--bind-address=[{HOST}]").returncode == 0


def test_a_misspelt_command_does_not_start_the_daemon():
    assert "did you mean health?" in refusal("helth")


def test_the_log_says_why_a_query_failed(start_daemon):
    daemon = start_daemon("--query-time-max=0.2")
    for sql in ["SELECT nothing", "SET PASSWORD = 'hunter2'", "SET sql_mode = 'hunter2', time_zone = 'hunter2'",
                "SELECT 'a'\nREGEXP '('", "SELECT SLEEP(50)"]:
        with pytest.raises(pymysql.MySQLError):
            daemon.query(sql)
    wait_until(lambda: "SLEEP" in daemon.log())
    lines = re.findall(r"warning: a query of root@\S+ failed with error (\d+): (.*); it was: (.*)", daemon.log())
    assert [(code, sql) for code, _, sql in lines] == [("1139", r"SELECT 'a'\x0AREGEXP '('"),
                                                       ("3024", "SELECT SLEEP(50)")]
    assert "missing )" in lines[0][1] and "query_time_max" in lines[1][1] and "hunter2" not in daemon.log()
