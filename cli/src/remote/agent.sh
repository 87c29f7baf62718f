#!/bin/sh
# What the `rhea` command does on a machine. It is sent anew for each call, followed by a line that
# calls `enter` and one other function.
set -eu

fail() {
    printf '%s\n' "$*" >&2
    exit 1
}

# enter DIR [create]: without the directory there is nothing to do or to say.
enter() {
    case $1 in /*) dir=$1 ;; *) dir=$HOME/$1 ;; esac
    [ $# = 1 ] || mkdir -p "$dir"
    [ -d "$dir" ] || exit 0
    cd "$dir"
}

supervisor() { [ ! -e .rhea/current ] || sh .rhea/current/supervisor.sh "$1"; }

describe() {
    printf 'dir %s\nsystem %s\nshell %s\n' "$(pwd -P)" "$(uname -sm)" $$
    if [ -e .rhea/current ]; then
        current=$(readlink .rhea/current)
        echo "release ${current##*/}"
    fi
    for fact in history unfinished service; do
        [ ! -f .rhea/$fact ] || sed "s/^/$fact /" .rhea/$fact
    done
    supervisor state
}

# Keeps the connection open, and with it this shell's /proc/PID/cwd.
hold() {
    describe
    echo ready
    cat >/dev/null
}

# begin TOKEN IDENTITY: the newest deployment wins, so an abandoned one leaves no lock behind.
begin() {
    umask 077
    mkdir -p .rhea/blobs .rhea/releases
    if [ -f .rhea/identity ] && [ "$(cat .rhea/identity)" != "$2" ]; then
        fail "$PWD belongs to $(cat .rhea/identity); choose another \`dir\`"
    fi
    printf '%s\n' "$2" >.rhea/identity
    echo "$1" >.rhea/token
    rm -rf .rhea/blobs/*.part .rhea/releases/*.part
    ls .rhea/blobs
}

own() { [ "$(cat .rhea/token)" = "$1" ] || fail "another deployment has begun on this machine"; }

# put BLOB MODE: stores stdin under its hash.
put() {
    part=.rhea/blobs/$1.part
    cat >"$part" || { rm -f "$part" && exit 1; }
    sum=$(sha256sum <"$part")
    [ "${sum%% *}" = "${1%.*}" ] || { rm -f "$part" && fail "a file changed while it was copied"; }
    chmod "$2" "$part"
    sync "$part" 2>/dev/null || sync
    mv -f "$part" ".rhea/blobs/$1"
}

# assemble RELEASE [BLOB PATH]...
assemble() {
    release=.rhea/releases/$1
    shift
    [ ! -d "$release" ] || return 0
    while [ $# != 0 ]; do
        path=$release.part/$2
        mkdir -p "${path%/*}"
        ln ".rhea/blobs/$1" "$path"
        shift 2
    done
    mv "$release.part" "$release"
}

is_ours() { readlink "$1" | grep -q '/\.rhea/releases/'; }

# link RELEASE: puts those of its files into the working directory that are not there yet.
link() {
    while IFS= read -r file; do
        path=./$file
        if [ ! -e "$path" ]; then
            mkdir -p "${path%/*}"
            ln -sf "$(pwd -P)/.rhea/releases/$1/files/$file" "$path"
        elif ! is_ours "$path"; then
            fail "$PWD/$file is in the way; remove it, or choose another \`dir\`"
        fi
    done <".rhea/releases/$1/links"
}

unlink_all() {
    cat .rhea/releases/*/links | while IFS= read -r file; do
        if is_ours "./$file"; then rm -f "./$file"; fi
    done
}

# check RELEASE DISCARD: prints the program's exit code, and then what it said.
check() {
    release=$(pwd -P)/.rhea/releases/$1
    link "$1"
    # Beside rhea.toml, since the paths in it are relative to it.
    ln -sf "$release/files/rhea.toml" .rhea-check.toml
    code=0
    said=$(RHEA_CHECK_STATE=1 RHEA_CONFIG=.rhea-check.toml RHEA_CONTROL=off \
        timeout 120 sh "$release/launch.sh" "$release" "$2" 2>&1 </dev/null) || code=$?
    rm -f .rhea-check.toml
    printf '%s\n%s\n' "$code" "$said" | head -n 100
}

# choose_service WANTED: prints `system`, `user` or `supervisor`.
choose_service() {
    if [ "$1" != supervisor ] && [ -d /run/systemd/system ]; then
        if [ "$(id -u)" = 0 ]; then
            echo system && return
        fi
        # Without lingering, a user's services end with the last login.
        if systemctl --user show-environment >/dev/null 2>&1 &&
            { [ -e "/var/lib/systemd/linger/$(id -un)" ] || loginctl --no-ask-password enable-linger; }; then
            echo user && return
        fi
        [ "$1" = auto ] || fail "systemd runs no services for this user; run \`sudo loginctl enable-linger $(id -un)\` there"
    fi
    [ "$1" != systemd ] || fail "systemd does not run there; remove \`service = \"systemd\"\`"
    command -v setsid >/dev/null || fail "the supervisor needs \`setsid\`; install util-linux"
    echo supervisor
}

unit_file() {
    case $1 in
    system) printf '%s\n' "/etc/systemd/system/$2" ;;
    *) printf '%s\n' "${XDG_CONFIG_HOME:-$HOME/.config}/systemd/user/$2" ;;
    esac
}

# The machine stays stopped, also after a reboot. If it was not, prints its last exit code.
stop() {
    rm -f .rhea/stopped
    service=supervisor
    [ ! -f .rhea/service ] || read -r service unit <.rhea/service
    if [ "$service" != supervisor ] && [ -f "$(unit_file "$service" "$unit")" ]; then
        systemctl "--$service" --quiet disable --now "$unit"
        rm -f "$(unit_file "$service" "$unit")"
        systemctl "--$service" daemon-reload
    fi
    supervisor stop
    cat .rhea/stopped 2>/dev/null || true
}

# switch RELEASE DISCARD, while nothing runs.
switch() {
    ln -sfn "releases/$1" .rhea/current
    unlink_all
    link "$1"
    printf '%s' "$2" >.rhea/discard
}

# record HISTORY UNFINISHED: also removes what no rollback can reach any more.
record() {
    printf '%s' "$1" >.rhea/history.part
    printf '%s' "$2" >.rhea/unfinished
    sync .rhea/history.part 2>/dev/null || sync
    mv -f .rhea/history.part .rhea/history
    for release in .rhea/releases/*; do
        grep -q " ${release##*/} " .rhea/history || rm -rf "$release"
    done
    find .rhea/blobs -type f -links 1 -exec rm -f {} + || true
}

finish_rollback() { rm -f .rhea/unfinished; }

# start SERVICE UNIT TEXT
start() {
    echo "$1 $2" >.rhea/service
    rm -f .rhea/ending .rhea/socket
    if [ "$1" = supervisor ]; then
        supervisor start
    else
        file=$(unit_file "$1" "$2")
        mkdir -p "${file%/*}"
        printf '%s' "$3" >"$file"
        systemctl "--$1" daemon-reload
        systemctl "--$1" --quiet enable --now "$2"
    fi
}

# Returns once the flow has been up for two seconds or has ended, or after a minute.
settle() {
    waited=0 up=0
    while [ ! -f .rhea/ending ] && [ $up -lt 2 ] && [ $waited -lt 60 ]; do
        sleep 1
        waited=$((waited + 1))
        [ ! -S .rhea/socket ] || up=$((up + 1))
    done
    describe
}

logs() { cat rhea.log.1 rhea.log 2>/dev/null | tail -n "$1"; }

# follow LINES: goes on until stdin is closed.
follow() {
    newer=$(wc -l 2>/dev/null <rhea.log) || newer=0
    [ "$newer" -ge "$1" ] || tail -n $(($1 - newer)) rhea.log.1 2>/dev/null || true
    tail -n "$1" -F rhea.log 2>/dev/null &
    cat >/dev/null
    kill $!
}
