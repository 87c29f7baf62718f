#!/bin/sh
# Keeps one machine of a Rhea flow running. `rhea deploy` installs it.
#
#   sh DIR/.rhea/current/supervisor.sh start | stop | state | run
set -u
cd -- "$(dirname -- "$0")" && release=$(pwd -P) && cd "$release/../../.." || exit 1
# shellcheck source=/dev/null
. "$release/settings.sh"
: "${max_log:?}" "${stop_seconds:?}"

# What tells a live process from any other that has had its id. Fails for a dead one.
birth() {
    stat=$(cat "/proc/$1/stat" 2>/dev/null) || return 1
    # shellcheck disable=SC2086 # split into its fields
    set -- ${stat##*) }
    [ "$1" != Z ] && echo "${20}@$(cat /proc/sys/kernel/random/boot_id)"
}

remember() { echo "$2 $(birth "$2")" >".rhea/$1.pid"; }

# Prints the id of `supervisor` or `program`, if it lives.
alive() {
    [ -f ".rhea/$1.pid" ] && read -r pid born <".rhea/$1.pid" &&
        [ -n "$born" ] && [ "$(birth "$pid")" = "$born" ] && echo "$pid"
}

seconds() { cut -d. -f1 /proc/uptime; }
pause() { sleep 0.1 2>/dev/null || sleep 1; }
note() { echo "$(date -u +%Y-%m-%dT%H:%M:%SZ) supervisor: $*"; }

# Appends stdin to the log. dd passes each read on at once, and returns after 64 KiB at most.
keep_log() {
    trap '' TERM INT HUP
    while :; do
        if [ -f rhea.log ] && [ "$(wc -c <rhea.log)" -ge "$max_log" ]; then
            mv -f rhea.log rhea.log.1
        fi
        # A log that cannot be opened must not hold the program up.
        log=rhea.log
        true 2>/dev/null >>$log || log=/dev/null
        case $(LC_ALL=C dd bs=1024 count=64 2>&1 >>$log) in "0+0 records in"*) return ;; esac
    done
}

run_once() {
    rm -f .rhea/socket
    # Only the first run after a deployment discards anything.
    discard=$(cat .rhea/discard 2>/dev/null)
    rm -f .rhea/discard
    RHEA_CONFIG=$PWD/rhea.toml RHEA_CONTROL=.rhea/socket sh "$release/launch.sh" "$release" "$discard" &
    child=$!
    remember program "$child"
    while [ -z "$stopping" ]; do
        wait "$child"
        code=$?
        [ -n "$stopping" ] || return
    done
    # A second signal would end the program before it has drained.
    trap '' TERM INT HUP
    # This stands if systemd kills us together with the program.
    echo 137 >.rhea/stopped
    kill -TERM "$child" 2>/dev/null
    wait "$child"
    code=$?
}

run() {
    if alive supervisor >/dev/null; then return 0; fi
    # A program whose supervisor was killed.
    stop
    stopping='' code='' restarts=0 delay=1
    trap 'stopping=yes' TERM INT HUP
    rm -f .rhea/output .rhea/ending .rhea/socket
    mkfifo .rhea/output || exit 1
    remember supervisor $$
    keep_log <.rhea/output &
    logger=$!
    exec </dev/null >.rhea/output 2>&1
    while [ -z "$stopping" ]; do
        note "starting release ${release##*/}"
        began=$(seconds)
        run_once
        if [ -n "$stopping" ]; then
            [ "$code" = 0 ] || note "the program exited with $code at its stop"
            break
        fi
        [ "$code" = 0 ] || restarts=$((restarts + 1))
        echo "$code $restarts" >.rhea/ending
        [ "$code" != 0 ] || break
        [ $(($(seconds) - began)) -lt 60 ] || delay=1
        note "the program exited with $code; it starts again in $delay s"
        sleep "$delay" >/dev/null 2>&1 &
        wait $! || kill $!
        delay=$((delay < 16 ? delay * 2 : 30))
    done
    if [ -n "$stopping" ]; then
        echo "$code" >.rhea/stopped
        note stopped
    else
        note "the program has ended"
    fi
    exec >/dev/null 2>&1
    wait "$logger"
    return 0
}

start() {
    if alive supervisor >/dev/null; then return 0; fi
    rm -f .rhea/ending
    setsid sh "$release/supervisor.sh" run </dev/null >/dev/null 2>&1 &
}

stop() {
    first=$(alive supervisor || alive program) || return 0
    kill -TERM "$first"
    deadline=$(($(seconds) + stop_seconds))
    while alive supervisor >/dev/null || alive program >/dev/null; do
        if [ "$(seconds)" -gt $((deadline + 10)) ]; then
            echo "process $first cannot be killed" >&2
            return 1
        elif [ "$(seconds)" -gt "$deadline" ]; then
            last=$(alive program || alive supervisor) && kill -KILL "$last"
        fi
        pause
    done
    rm -f .rhea/ending
}

state() {
    code='' restarts=0
    [ ! -f .rhea/ending ] || read -r code restarts <.rhea/ending
    if pid=$(alive program); then
        echo "state running"
        echo "pid $pid"
    elif [ "$code" = 0 ]; then
        echo "state finished"
    elif ! alive supervisor >/dev/null; then
        echo "state stopped"
    elif [ -n "$code" ]; then
        echo "state restarting"
    else
        echo "state starting"
    fi
    echo "restarts $restarts"
    echo "exit $code"
}

case ${1-} in
start) start ;;
stop) stop ;;
state) state ;;
run) run ;;
*) echo "usage: $0 start | stop | state | run" >&2 && exit 2 ;;
esac
