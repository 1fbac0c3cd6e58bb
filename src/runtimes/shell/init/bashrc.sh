# The rc file of a bash session. It must work in bash 3.2.

__hero_nonce=$HERO_SHELL_NONCE __hero_dir=$HERO_SHELL_DIR __hero_history=$HERO_SHELL_HISTORY
unset HERO_SHELL_NONCE HERO_SHELL_DIR HERO_SHELL_HISTORY
HISTFILE=$__hero_history

if [ -r ~/.bashrc ]; then
  . ~/.bashrc
elif [ -r ~/.bash_profile ]; then
  . ~/.bash_profile
fi

. "$__hero_dir/shared.sh"

__hero_version=$((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1]))
__hero_draft= __hero_armed=

# `$?` makes the first mark valid only where bash expands it, and not in `echo -e "$PS1"`.
__hero_before='\[\e]133;A;'$__hero_nonce';$?\a\]'
__hero_after='\[\e]133;B;'$__hero_nonce';\a\]'
__hero_wipe='\[\r\e[K\]'
__hero_more='\[\e]133;M;'$__hero_nonce';\a\]'

__hero_remember() {
  builtin history -s -- "$1"
}

__hero_entered() {
  local entry
  entry=$(HISTTIMEFORMAT= builtin history 1)
  __hero_typed "${entry#*[0-9][ *] }"
} 2>/dev/null

__hero_prompt() {
  __hero_hook
  unset __hero_is_reply
  PS1=${PS1-} PS2=${PS2-}
  PS1=${PS1//"$__hero_before$__hero_wipe"/}
  PS1=${PS1//"$__hero_before"/}
  PS1=$__hero_before${__hero_draft:+$__hero_wipe}${PS1//"$__hero_after"/}$__hero_after
  PS2=$__hero_more${PS2//"$__hero_more"/}
  if [ "$__hero_version" -ge 404 ]; then
    case ${PS0-} in *__hero_entered*) ;; *) PS0=${PS0-}'${__hero_is_reply-$(__hero_entered)}' ;; esac
  fi
  export -n PS0 PS1 PS2 PROMPT_COMMAND

  # Nothing but a key can fill readline's line. The terminal answers this query with one, which is bound below.
  # The answer may be echoed before readline starts, so this prompt wipes its row.
  if [ -n "$__hero_draft" ]; then builtin printf '\033[5n' >&0; fi
  __hero_armed=1
} 2>/dev/null

# Puts __hero_finish before the user's prompt commands and __hero_prompt after them.
__hero_hook() {
  set +H
  shopt -s promptvars interactive_comments
  HISTFILE=$__hero_history HISTCONTROL= HISTIGNORE=

  local first='{ __hero_finish && :; } 2>/dev/null'$'\n' last=$'\n''{ __hero_prompt; } 2>/dev/null'
  local own=${PROMPT_COMMAND-}
  own=${own//"$first"/}
  own=${own//"$last"/}
  if [ "$__hero_version" -lt 501 ]; then
    PROMPT_COMMAND=$first${own:-:}$last
  else
    # A late element of the array outlives a plain assignment.
    PROMPT_COMMAND[0]=$first$own
    PROMPT_COMMAND[999]=$last
  fi
}

__hero_set_aside() {
  if [ -n "$READLINE_LINE" ]; then __hero_draft=$READLINE_LINE; fi
  READLINE_LINE= READLINE_POINT=0
  # Reading the line back takes two forks, which a reply can do without. With no reply waiting, a person pressed the key.
  if builtin compgen -G "$__hero_dir/reply-*" >/dev/null 2>&1; then __hero_is_reply=; fi
}

__hero_put_back() {
  READLINE_LINE=$__hero_draft$READLINE_LINE
  READLINE_POINT=${#READLINE_LINE} __hero_draft=
}

# Before 4.4 there is no PS0. The first command after a prompt trips the DEBUG trap instead.
__hero_debug() {
  if [ -z "$__hero_armed" ] || [ -n "${COMP_LINE-}" ]; then return 0; fi
  __hero_armed=
  case $BASH_COMMAND in __hero*) ;; *) __hero_entered ;; esac
}

# Ctrl-^ comes before each reply, and clears a half-typed line out of its way.
bind -m vi-command '"\C-^": "i\C-^"'
for __hero_keymap in emacs vi-insert; do
  if [ "$__hero_version" -ge 404 ]; then
    bind -m $__hero_keymap -x '"\C-^": __hero_set_aside'
    bind -m $__hero_keymap -x '"\e[0n": __hero_put_back'
  else
    bind -m $__hero_keymap '"\e[7777a": end-of-line'
    bind -m $__hero_keymap '"\e[7777b": unix-line-discard'
    bind -m $__hero_keymap '"\C-^": "\e[7777a\e[7777b"'
  fi
done

__hero_hook
if [ "$__hero_version" -lt 404 ]; then trap '{ __hero_debug; } 2>/dev/null' DEBUG; fi
