#!/bin/sh
# Install the bundle that this script lies in, update to it, or go back one release.
#
#   sudo ./install.sh [--root DIR] [serve] [watch]    install or update; enable the named services
#   sudo ./install.sh [--root DIR] --rollback
#
# --root DIR works on a mounted SD card, and starts nothing.
#
# One rename of the link `current` switches the program, its units and the way back together,
# so a power cut at any point leaves the old release or the new one.
set -eu
umask 022

bundle=$(cd "$(dirname "$0")" && pwd -P)
root='' rollback='' services=''

fail() { echo "install.sh: $*" >&2; exit 2; }

while [ $# -gt 0 ]; do
    case $1 in
        --root) [ -d "${2:-}" ] || fail "--root needs a folder"; root=$(cd "$2" && pwd -P); shift ;;
        --rollback) rollback=yes ;;
        serve | watch) services="$services $1" ;;
        *) fail "unknown argument $1; use serve, watch, --rollback or --root DIR" ;;
    esac
    shift
done
[ -n "$root" ] || [ "$(id -u)" = 0 ] || fail "run it with sudo"

prefix=/opt/edge-retrieval
home=$root$prefix
packs=$root/srv/edge-retrieval
units=$root/etc/systemd/system

# The file appears whole or not at all, and one that is there already is kept.
copy_if_absent() {
    [ -e "$2" ] || [ -L "$2" ] || { cp "$1" "$2.partial" && sync && mv "$2.partial" "$2"; }
}

test_release() {
    (cd "$1" && sha256sum --check --quiet --strict SHA256SUMS) || fail "$1 is damaged; nothing was switched"
    set -- "$1" "$packs"/*.pack
    [ -e "$2" ] || set -- "$1"
    release=$1
    shift
    # A card for another kind of processor cannot be tried here: its checksums have to do.
    [ -z "$root" ] || [ "$(cat "$release/ARCH")" = "$(uname -m)" ] || return 0
    "$release/edge-retrieval" selftest "$@" || fail "the self-test failed; nothing was switched"
}

switch_to() {
    ln -sfn "releases/$1" "$home/next"
    sync
    mv -T "$home/next" "$home/current"
    sync
}

restart_services() {
    [ -z "$root" ] || return 0
    systemctl daemon-reload
    systemctl try-restart edge-retrieval-serve.service edge-retrieval-watch.service
    for service in $services; do systemctl start "edge-retrieval-$service.service"; done
}

mkdir -p "$home/releases"
exec 9>"$home/lock"
flock -n 9 || fail "another install is running"
running=$(basename "$(readlink "$home/current" || true)")

if [ -n "$rollback" ]; then
    previous=$(cat "$home/current/PREVIOUS" 2>/dev/null || true)
    [ -n "$previous" ] && [ -d "$home/releases/$previous" ] || fail "there is no earlier release to go back to"
    test_release "$home/releases/$previous"
    switch_to "$previous"
    restart_services
    echo "Rolled back to $previous."
    exit
fi

[ -f "$bundle/SHA256SUMS" ] || fail "$bundle is not a bundle"
# A new folder each time, so that installing a release again also repairs it.
last=$(ls "$home/releases" | sed -n 's/^\([0-9][0-9]*\)-.*/\1/p' | sort -n | tail -n 1)
new=$((${last:-0} + 1))-$(cat "$bundle/VERSION")
incoming=$home/releases/incoming

rm -rf "$incoming"
trap 'rm -rf "$incoming"' EXIT
cp -R "$bundle" "$incoming" || fail "the copy failed; nothing was switched"
chmod -R u=rwX,go=rX "$incoming"
echo "$running" > "$incoming/PREVIOUS"
sync
test_release "$incoming"
mv -T "$incoming" "$home/releases/$new"

mkdir -p "$packs" "$units/multi-user.target.wants" "$root/etc/sysusers.d" "$root/usr/local/bin"
for pack in "$home/releases/$new"/packs/*.pack; do
    [ -e "$pack" ] || continue
    kept=$packs/$(basename "$pack")
    copy_if_absent "$pack" "$kept"
    cmp -s "$pack" "$kept" || echo "Kept your $kept; the bundle's own is in $prefix/current/packs."
done
copy_if_absent "$home/releases/$new/system/edge-retrieval.conf" "$root/etc/edge-retrieval.conf"
copy_if_absent "$home/releases/$new/system/sysusers.conf" "$root/etc/sysusers.d/edge-retrieval.conf"
# On a card, systemd makes the user at the first boot.
[ -n "$root" ] || systemd-sysusers edge-retrieval.conf

# Each link leads through `current`, so it is made once and follows every switch.
link_if_absent() { [ -e "$2" ] || [ -L "$2" ] || ln -s "$1" "$2"; }
link_if_absent "$prefix/current/edge-retrieval" "$root/usr/local/bin/edge-retrieval"
for service in serve watch; do
    unit=edge-retrieval-$service.service
    link_if_absent "$prefix/current/system/$unit" "$units/$unit"
done
for service in $services; do
    unit=edge-retrieval-$service.service
    link_if_absent "../$unit" "$units/multi-user.target.wants/$unit"
done

switch_to "$new"
restart_services
for old in "$home/releases"/*; do
    case $(basename "$old") in "$new" | "$running") ;; *) rm -rf "$old" ;; esac
done
echo "Installed $new. Settings are in /etc/edge-retrieval.conf, and packs in /srv/edge-retrieval."
