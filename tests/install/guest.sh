#!/usr/bin/env bash
# Runs as root inside the guest of tools/test-vm, beside main-job.sh, old.deb and new.deb.
set -euo pipefail
cd "$(dirname "$0")"
export DEBIAN_FRONTEND=noninteractive
trap 'echo "FAILED at line $LINENO: $BASH_COMMAND"; journalctl --no-pager -n 40 -u pinbad' ERR

conf=/etc/pinbad/pinbad.conf
socket=/run/pinbad/pinbad.sock

step() { echo "--- $* ($SECONDS s)"; }
property() { systemctl show --value -p "$1" pinbad; }
as_admin() { mariadb -S $socket -BN pinba -e "$1"; }
as_grafana() { mariadb -h 127.0.0.1 -u grafana -psecret -BN pinba -e "$1"; }
logged() { [[ $(journalctl --no-pager -o cat -u pinbad "${@:2}") == *"$1"* ]]; }
status_matches() { [[ $(property StatusText) =~ $1 ]]; }
replaced() { [[ $(property ActiveState) == active && $(property MainPID) != "$1" ]]; }
has_table() { [[ $(as_admin "SHOW TABLES LIKE 'installed'") == installed ]]; }
requests_in_history() { as_admin 'SELECT IFNULL(SUM(req_count), 0) FROM timeline'; }
fails() { ! "$@"; }
apt_get() { apt-get -qq -y --no-install-recommends -o Dpkg::Use-Pty=0 -o Dpkg::Options::=--force-confold "$@"; }

eventually() {
  local deadline=$((SECONDS + 120))
  until "$@"; do
    ((SECONDS < deadline)) || return 1
    sleep 1
  done
}

step 'Installing starts an unprivileged service'
apt_get install ./old.deb
[[ $(property ActiveState) == active && $(property UnitFileState) == enabled ]]
[[ $(ps -o user= -p "$(property MainPID)") == pinbad ]]
[[ $(stat -c '%U:%G %a' /etc/pinbad) == 'root:pinbad 750' ]]
systemd-analyze security --no-pager --threshold=20 pinbad | tail -n 1
eventually logged 'is ready' -p info..info

step 'Only the system root gets in without a password'
./main-job.sh 30002 -S $socket
fails mariadb -h 127.0.0.1 -u root -e 'SELECT 1'
fails setpriv --reuid=nobody --regid=nogroup --clear-groups mariadb -S $socket -u root -e 'SELECT 1'
eventually status_matches ' 3 datagrams accepted'

step 'A reload adds a read-only account'
pid=$(property MainPID)
echo secret >/etc/pinbad/grafana.password
sed -i 's/^#account = grafana/account = grafana/' $conf
systemctl reload pinbad
eventually as_grafana 'SELECT req_count FROM info'
fails as_grafana 'DROP TABLE installed'

step 'A bad file fails the reload and changes nothing'
echo 'pinba_alow = all' >>$conf
fails systemctl reload pinbad
eventually logged 'did you mean pinba_allow?'
as_grafana 'SELECT 1'
[[ $(property MainPID) == "$pid" ]]
sed -i '$d' $conf

step 'The watchdog leaves a healthy daemon alone'
sleep 40
[[ $(property MainPID) == "$pid" ]]

step 'After kill -9 it comes back with its tables and its history'
kill -KILL "$pid"
eventually replaced "$pid"
has_table
[[ $(requests_in_history) == 3 ]]

step 'The watchdog replaces a daemon that hangs'
pid=$(property MainPID)
kill -STOP "$pid"
eventually replaced "$pid"
eventually logged 'Watchdog timeout'

step 'An upgrade restarts it, and keeps its settings, tables and history'
./main-job.sh 30002 -S $socket
pid=$(property MainPID)
apt_get install ./new.deb
eventually replaced "$pid"
has_table
[[ $(requests_in_history) == 6 ]]
as_grafana 'SELECT 1'
./main-job.sh 30002 -S $socket

step 'It stops cleanly'
systemctl stop pinbad
[[ $(property Result) == success && ! -e $socket ]]
systemctl start pinbad
journalctl --no-pager -o cat -n 8 -u pinbad

step 'Removing keeps the settings and tables; purging does not'
apt_get remove pinbad
[[ $(property ActiveState) == inactive && ! -e /usr/bin/pinbad && -e $conf && -n $(ls /var/lib/pinbad) ]]
apt_get purge pinbad
[[ ! -e $conf && ! -e /var/lib/pinbad ]]

step 'All steps passed'
