#!/bin/sh
# Claude Code's status line: `status-line.sh <folder> [the user's own command]`.
# Only this payload has the cost. It is saved, and then handed to the status line that this one displaced.
payload=$(cat)
(umask 077 && printf '%s\n' "$payload" >"$1/inbox/usage.$$" && mv -f "$1/inbox/usage.$$" "$1/inbox/usage.json")

[ -n "$2" ] || exit 0
printf '%s\n' "$payload" | "$(command -v bash || echo sh)" -c "$2"
