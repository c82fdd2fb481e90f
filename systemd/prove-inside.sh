#!/bin/sh
# Run by prove.sh inside its container, never on a real machine.
set -eu
[ "$(systemd-detect-virt --container)" = systemd-nspawn ] || { echo "run prove.sh instead" >&2; exit 2; }
trap '[ -e /proved ] || journalctl --no-pager -u grangerd -u grangerd-cluster' EXIT

config=/etc/grangerd/grangerd.toml
shown() { systemctl show --value -p "$1" "${2:-grangerd}"; }
scraped() { curl -sf http://127.0.0.1:9788/metrics | grep -q "$1"; }
logged() { journalctl -u grangerd | grep -q "$1"; }
restarted() { [ "$(shown NRestarts)" = 1 ] && [ "$(shown SubState)" = running ]; }
await() {
    for _ in $(seq 600); do "$@" && return; sleep 1; done
    echo "FAILED: waited for $*"; exit 1
}

# As in docs/install.md.
ln -sf /opt/grangerd/bin/grangerd /usr/local/bin/
share=/opt/grangerd/share/grangerd
install -D -m 644 $share/systemd/grangerd.sysusers /etc/sysusers.d/grangerd.conf
systemd-sysusers
install -m 644 $share/systemd/*.service $share/systemd/*.timer /etc/systemd/system/
install -d -m 750 -g grangerd /etc/grangerd

mkdir -p /srv/loggers /etc/systemd/system/grangerd.service.d
printf '[[file]]\npath = "/srv/loggers/*.csv"\n' > $config
/opt/grangerd/bin/python - > /srv/loggers/stations.csv <<'PYTHON'
from connectors.core.times import MINUTE, iso, now
from monitor.simulate import station_network

readings = station_network(600, start=(now() // MINUTE - 599) * MINUTE)
print("time", *(one.name for one in readings.series), sep=",")
for when, row in zip(readings.time[::20], readings.value.reshape(-1, 20)):
    print(iso(when), *row, sep=",")
PYTHON
# A short period makes the proof quicker, and the first compile a harder test.
printf '[Service]\nWatchdogSec=15s\n' > /etc/systemd/system/grangerd.service.d/prove.conf
rm -rf /var/cache/grangerd
systemctl daemon-reload

systemctl start grangerd
scraped '^grangerd_source_up'
[ "$(ps -o user= -p "$(shown MainPID)")" = grangerd ]
echo "ok start: ready and serving, as an unprivileged user"

await scraped '^grangerd_series{state="watched"} 20'
logged 'compiling the numeric kernels'
[ "$(shown NRestarts)" = 0 ]
echo "ok sandbox: kernels compiled and models learned, with the watchdog fed"

pid=$(shown MainPID)
printf '[alerts]\nbudget = 2\n' >> $config
systemctl reload grangerd
await logged 'the settings were reloaded'
echo 'bugdet = 3' >> $config
if systemctl reload grangerd 2>/dev/null; then echo "FAILED: bad settings were taken"; exit 1; fi
await logged 'did you mean budget'
[ "$(shown MainPID)" = "$pid" ]
scraped '^grangerd_healthy 1'
sed -i '$d' $config
echo "ok reload: good settings apply; bad ones fail the reload and leave the daemon running"

grangerd ignore ridge/wind --config $config >/dev/null
await logged 'mark added: ignore ridge/wind'
grangerd status --config $config | grep -q ridge/wind
echo "ok commands: ignore and status find the unit's state"

kill -STOP "$pid"
await restarted
logged 'Watchdog timeout'
await scraped '^grangerd_series{state="watched"} 19'
echo "ok watchdog: a frozen daemon is restarted, and keeps its readings and marks"

systemctl start grangerd-cluster.timer grangerd-cluster.service
await scraped '^grangerd_cluster_records'
echo "ok clustering: the timer is armed, and its unit's result is on /metrics"

systemctl stop grangerd
[ "$(shown Result) $(shown ExecMainStatus)" = "success 0" ]
logged ': stopped$'
echo "ok stop: clean"
touch /proved
