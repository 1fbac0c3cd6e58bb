# The .zshenv of a zsh session. ZDOTDIR points here only until zsh has found the .zshrc beside this file.

__hero_nonce=$HERO_SHELL_NONCE __hero_dir=$HERO_SHELL_DIR
ZDOTDIR=${HERO_SHELL_ZDOTDIR:-$HOME}
unset HERO_SHELL_NONCE HERO_SHELL_DIR HERO_SHELL_ZDOTDIR

# zsh keeps here-documents in /tmp whatever TMPDIR says, and a sandbox does not let it write there.
TMPPREFIX=${TMPDIR:-/tmp}/zsh

if [[ -r $ZDOTDIR/.zshenv ]]; then source "$ZDOTDIR/.zshenv"; fi

__hero_zdotdir=${ZDOTDIR:-$HOME}
ZDOTDIR=$__hero_dir
