#!/bin/sh
# Copies its input to a ring of files, each named by the offset of its first byte: spool-writer.sh DIR
cd "$1" || exit
umask 077
export LC_ALL=C

segment_bytes=4194304
keep=4
block_bytes=8192
# A segment with less room than this is full. Filling it to the last byte would take a process for each read.
least_blocks=16

set -- $(ls | grep -E '^[0-9]+$' | sort -n)
[ $# -gt 0 ] || set -- 0
for offset; do :; done

while :; do
  : >>"$offset"
  size=$(($(wc -c <"$offset")))
  blocks=$(((segment_bytes - size) / block_bytes))

  if [ "$blocks" -lt "$least_blocks" ]; then
    offset=$((offset + size))
    set -- "$@" "$offset"
    while [ $# -gt "$keep" ]; do
      rm -f "$1"
      shift
    done
    continue
  fi

  # With bs, dd writes each read at once, however short, and counts it as a block.
  report=$(dd bs="$block_bytes" count="$blocks" 2>&1 >>"$offset") || exit
  case $report in '0+0 '*) exit ;; esac
done
