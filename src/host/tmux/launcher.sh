#!/bin/sh
# The process of every pane: launcher.sh START_SCRIPT EXIT_FILE LAUNCH_ID [SPOOL_DIR]
start=$1 exit_file=$2 launch=$3 spool=$4

# Keys that raise signals are meant for the program. A handler, unlike an ignored signal, is not inherited.
trap : INT QUIT TSTP

# This shell's own remarks on how the program ended ("Hangup") are not the program's output.
exec 3>&2 2>/dev/null
(exec env -i TERM="$TERM" /bin/sh "$start" 2>&3 3>&-)
code=$?

trap '' INT QUIT TSTP TTIN TTOU
umask 077
stty -echo -icanon -isig -ixon
tmux set-option -p -t "$TMUX_PANE" @hero_exited 1

# Output reaches the spool in order, so once this unprintable mark is there, all before it is too.
# The wait is bounded, because the spool writer may be dead.
if [ -n "$spool" ] && cd "$spool"; then
  printf '\033]7778;%s\007' "$launch"
  tries=0
  until cat /dev/null $(ls | sort -n | tail -n 2) | LC_ALL=C grep -aqF "7778;$launch"; do
    tries=$((tries + 1))
    [ "$tries" -lt 60 ] || break
    sleep 0.05
  done
fi

# On a full disk the exit is recorded once there is room.
until echo "$code" >"$exit_file.new" && mv "$exit_file.new" "$exit_file"; do
  [ -d "${exit_file%/*}" ] || break
  sleep 1
done

# Keep the last screen and swallow input, until the hangup that comes when the pane or tmux goes.
cat >/dev/null
exec sleep 2147483647
