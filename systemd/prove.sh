#!/bin/sh
# Proves start, reload, watchdog restart and stop of the units under a real systemd, in systemd-nspawn.
#
# Usage, as root on Debian 12 with systemd-container and debootstrap installed:
#     systemd/prove.sh ROOT WHEEL
#
# ROOT is a scratch folder; a minimal Debian is put there if it holds none. The wheel is installed into it as
# docs/install.md describes, and the container then boots with no network and runs prove-inside.sh.
set -eu

[ $# -eq 2 ] || { echo "usage: $0 ROOT WHEEL" >&2; exit 2; }
root=$(realpath -m "$1")
[ "$root" != / ] || { echo "ROOT must be a scratch folder" >&2; exit 2; }

[ -x "$root/usr/bin/python3" ] ||
    debootstrap --variant=minbase --include=systemd,dbus,python3-venv,procps,curl bookworm "$root"
rm -rf "$root/opt/grangerd" "$root/etc/grangerd" "$root/var/lib/grangerd" "$root/wheels" "$root/proved"
# The container has no network, so the host fetches the dependencies.
version=$(chroot "$root" /usr/bin/python3 -c 'import platform; print(platform.python_version())')
python3 -m pip download --quiet --python-version "$version" --only-binary :all: --dest "$root/wheels" "$2"
chroot "$root" /usr/bin/python3 -m venv /opt/grangerd
chroot "$root" /opt/grangerd/bin/pip --isolated install --quiet --no-index --find-links /wheels grangerd

install -m 755 "$(dirname "$0")/prove-inside.sh" "$root/prove-inside.sh"
cat > "$root/etc/systemd/system/prove.service" <<UNIT
[Unit]
SuccessAction=poweroff
FailureAction=poweroff

[Service]
Type=oneshot
ExecStart=/prove-inside.sh
StandardOutput=truncate:/prove.log
UNIT
systemd-nspawn --quiet --directory "$root" --private-network --register=no --keep-unit --link-journal=no \
    --resolv-conf=off --console=pipe --boot -- systemd.unit=prove.service </dev/null >/dev/null || true
cat "$root/prove.log"
test -e "$root/proved"
