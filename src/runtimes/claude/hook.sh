#!/bin/sh
# Claude Code runs this for each hook: `hook.sh <folder> [ask|pause|batch]`, with the payload on stdin.
# It talks to the daemon through files alone, so it works the same while no daemon runs.
umask 077
cd "$1" || exit 0

file=$(mktemp inbox/XXXXXXXXXX) || exit 0
id=${file#inbox/}
cat >"$file"
# File times tie, so this list gives the order. A listed file is complete.
echo "$id $$ ${CLAUDE_PID:-$PPID}" >>inbox/order.log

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
      kill -0 "${CLAUDE_PID:-$PPID}" 2>/dev/null && [ -d "$1/answers" ] || exit 0
      sleep 0.2
    done
    cat "answers/$id"
    ;;
esac
exit 0
