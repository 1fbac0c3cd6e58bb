# The .zshrc of a zsh session.

ZDOTDIR=$__hero_zdotdir
if [[ $ZDOTDIR == "$HOME" ]]; then unset ZDOTDIR; fi
if [[ -r $__hero_zdotdir/.zshrc ]]; then source "$__hero_zdotdir/.zshrc"; fi

source "$__hero_dir/shared.sh"

# `%?` makes the first mark valid only where zsh expands it, and not in `echo $PS1`.
__hero_before=$'%{\e]133;A;'$__hero_nonce$';%?\a%}'
__hero_after=$'%{\e]133;B;'$__hero_nonce$';\a%}'
__hero_more=$'%{\e]133;M;'$__hero_nonce$';\a%}'

__hero_remember() {
  builtin print -rs -- "$1"
}

__hero_entered() {
  __hero_typed "${1:-$3}"
} 2>/dev/null

__hero_prompt() {
  __hero_hook
  PS1=$__hero_before${${PS1//"$__hero_before"/}//"$__hero_after"/}$__hero_after
  PS2=$__hero_more${PS2//"$__hero_more"/}
  typeset -g +x PS1 PS2

  # These would be drawn outside the marks, and so be taken for output.
  RPROMPT= RPS1= PROMPT_EOL_MARK=
} 2>/dev/null

# Some themes set the prompt after every hook has run. The line editor starts all the same.
__hero_editing() {
  if [[ $CONTEXT == start ]]; then __hero_mark B <>"$TTY"; fi
} 2>/dev/null

__hero_set_aside() {
  zle .push-line
  zle -K main
}

# Puts __hero_finish before the user's hooks and __hero_prompt after them.
__hero_hook() {
  setopt no_bang_hist interactive_comments prompt_percent no_eval_lineno hist_ignore_space
  unsetopt correct correct_all
  unset HISTFILE

  precmd_functions=(__hero_finish ${${precmd_functions:#__hero_finish}:#__hero_prompt} __hero_prompt)
  preexec_functions=(${preexec_functions:#__hero_entered} __hero_entered)

  # Ctrl-^ comes before each reply, and keeps a half-typed line for the next prompt.
  local keymap
  for keymap in main emacs viins vicmd; do bindkey -M $keymap '^^' __hero_set_aside; done
}

zle -N __hero_set_aside
autoload -Uz add-zle-hook-widget
add-zle-hook-widget line-init __hero_editing
__hero_hook
