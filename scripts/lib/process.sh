# shellcheck shell=bash disable=SC2154 # $dir is the sandbox's folder.
# A sandbox's background processes. Each has NAME.pid, NAME.log and NAME.started.

# Prints when a live process started, which tells it from a later one with the same id.
start_time() {
  local stat fields
  read -r stat 2>/dev/null <"/proc/$1/stat" || return
  read -ra fields <<<"${stat##*) }"
  [[ ${fields[0]:-Z} != Z ]] && echo "$1@${fields[19]}"
}

is_running() {
  local started
  [[ -s $dir/$1.pid && -s $dir/$1.started ]] &&
    started=$(start_time "$(<"$dir/$1.pid")") &&
    [[ $started == "$(<"$dir/$1.started")" ]]
}

has_ended() { ! is_running "$1"; }

# launch NAME COMMAND...: in a process group of its own, so that it outlives the caller's.
launch() (
  name=$1
  shift
  set -m
  nohup "$@" </dev/null >>"$dir/$name.log" 2>&1 &
  echo $! >"$dir/$name.pid"
  start_time $! >"$dir/$name.started" || true
)

# end_process NAME SIGNAL
end_process() {
  if is_running "$1"; then
    local group
    group=-$(<"$dir/$1.pid")
    # CONT lets a frozen process act on the signal.
    { kill "-$2" -- "$group" && kill -CONT -- "$group"; } 2>/dev/null || true
    await "$1 to end" has_ended "$1"
  fi
  rm -f "$dir/$1.pid" "$dir/$1.started"
}

end_all_processes() {
  local file
  for file in "$dir"/*.started; do
    end_process "$(basename "$file" .started)" KILL
  done
}

# await_process NAME CHECK...: gives up at once, with the end of the log, if the process exits.
await_process() { await "$1 (see $dir/$1.log)" passes_while_running "$@"; }

passes_while_running() {
  is_running "$1" || die "$1 exited:"$'\n'"$(tail -n 15 "$dir/$1.log")"
  "${@:2}" >/dev/null 2>&1
}
