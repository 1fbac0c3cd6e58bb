# What bash and zsh have in common. Read after the user's own files. ../marks.ts lists the marks.

export PAGER=cat GIT_PAGER=cat MANPAGER=cat GH_PAGER=cat SYSTEMD_PAGER=cat AWS_PAGER=

# Marks go to standard input, which is still the terminal after `exec >log`.
__hero_mark() {
  builtin printf '\033]133;%s;%s;%s\007' "$1" "$__hero_nonce" "${2-}" >&0
}

# Tells of a command that was typed, unless it is the line that runs a reply.
__hero_typed() {
  case $1 in *'eval "$__hero_run"') return 0 ;; esac
  local text="${1:0:4000}"
  text=${text//\%/%25}
  text=${text//$'\n'/%0A}
  __hero_mark C "${text//[[:cntrl:]]/ }"
}

# Loads reply number $1, and shows it in place of the line that called this. Keeps $? for the reply.
__hero() {
  local code=$?
  __hero_reply=
  IFS= builtin read -r -d '' __hero_reply <"$__hero_dir/reply-$1" || :
  __hero_mark E "$1"
  builtin printf '\033[A\r\033[K> %s\n' "$__hero_reply" >&0
  __hero_remember "$__hero_reply"
  __hero_mark R "$1"
  return $code
} 2>/dev/null

# A reply may replace the hooks, as `source ~/.bashrc` does. One that turns on `set -x` has it on for later
# replies, but not in between, where it would trace the hooks.
__hero_after_reply() {
  __hero_hook
  case $__hero_flags in *x*) __hero_trace='set -x; ' ;; *) __hero_trace= ;; esac
  return $__hero_code
}

__hero_finish() {
  local code=$?
  __hero_armed=
  __hero_mark D "$code"
  return $code
} 2>/dev/null

# A reply runs outside any function, so that `declare` and `set --` last. `&& :` keeps $? without tripping `set -e`.
# After an unclosed quote, bash 5.2 takes a `{` for a plain word unless a blank line comes first.
__hero_trace=
__hero_run='eval -- "$__hero_trace$__hero_reply"

{ __hero_code=$? __hero_flags=$-; set +x; __hero_after_reply && :; } 2>/dev/null'
