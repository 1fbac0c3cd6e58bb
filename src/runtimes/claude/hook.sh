#!/bin/sh
# Claude Code runs this for each hook: `hook.sh <folder> [ask|pause|batch|piece]`, with the payload on stdin.
# It talks to the daemon through files alone, so it works the same while no daemon runs.
umask 077
cd "$1" || exit 0
root=$1 claude=${CLAUDE_PID:-$PPID} payload=$(cat) file=

# On Linux a name takes no process, and Claude Code waits for this hook.
{ read -r id </proc/sys/kernel/random/uuid && id=${id##*-} && file=inbox/${id#??}; } 2>/dev/null

is_wanted() {
  kill -0 "$claude" 2>/dev/null && [ -d "$root/answers" ]
}

# File times tie, so order.log gives the order. A listed file is complete.
deliver() {
  [ -n "$file" ] || file=$(mktemp inbox/XXXXXXXXXX) || return
  id=${file#inbox/}
  printf '%s\n' "$payload" >"$file" && echo "$id $$ $claude" >>inbox/order.log
} 2>/dev/null

deliver_when_there_is_room() {
  while sleep 0.5 && is_wanted; do deliver && return; done
}

# On a full disk Claude Code waits here, so that nothing happens unrecorded. It shows a piece of a message only
# once its hook has ended, and pieces may come in any order, so those wait in the background.
if ! deliver; then
  if [ "$2" = piece ]; then
    deliver_when_there_is_room </dev/null >/dev/null 2>&1 &
  else
    deliver_when_there_is_room
  fi
fi

# Waits up to $2 twentieths of a second for the daemon to lower a flag. One that stays up is a dead daemon's.
wait_for() {
  left=$2
  while [ -e "$1" ]; do
    left=$((left - 1))
    [ "$left" -gt 0 ] || { rm -f "$1"; return; }
    sleep 0.05
  done
}

case $2 in
  # While a reply is being typed, a tool could open a dialog that takes its Enter, and the end of the turn
  # could let it overtake a queued reply.
  pause) wait_for typing 200 ;;
  # A reply that waited for these tools should reach the model along with their results.
  batch) wait_for waiting 40 ;;
  ask)
    until [ -e "answers/$id" ]; do
      is_wanted || exit 0
      sleep 0.2
    done
    cat "answers/$id"
    ;;
esac
exit 0
