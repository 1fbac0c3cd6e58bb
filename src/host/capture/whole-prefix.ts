const ESC = 0x1b;

/** A sequence that is still open after this many bytes is binary noise, and is not waited for. */
const LONGEST_SEQUENCE_BYTES = 64 * 1024;

/** What may follow ESC in a sequence that has not ended: intermediates, a CSI's parameters, or a string. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: BEL, CAN and SUB end a string
const UNFINISHED = /^(?:[ -/]*|\[[ -?]*|[\]PX^_][^\x07\x18\x1a]*|k[^\x07\x18\x1a]{0,1024})$/;

/** In UTF-8. xterm ends a string at any of these, and would then have all that was held back to draw at once. */
const C1_CONTROL = /\xc2[\x80-\x9f]/;

/** How many of these bytes can be taken without ending inside an escape sequence or a UTF-8 character. */
export function wholePrefixLength(bytes: Buffer): number {
  let end = bytes.length;

  // A last, lone ESC may be the first half of the terminator of a string.
  if (bytes[end - 1] === ESC) end -= 1;

  const lastEscape = bytes.subarray(0, end).lastIndexOf(ESC);
  const isRecent = lastEscape >= 0 && end - lastEscape < LONGEST_SEQUENCE_BYTES;
  if (isRecent) {
    const sequence = bytes.toString('latin1', lastEscape + 1, end);
    if (UNFINISHED.test(sequence) && !C1_CONTROL.test(sequence)) return lastEscape;
  }

  for (let back = 1; back <= Math.min(3, end); back++) {
    const leadingOnes = Math.clz32(~(bytes.readUInt8(end - back) << 24));
    // One leading 1 marks a continuation byte. More give the length of the character.
    if (leadingOnes !== 1) return leadingOnes > back ? end - back : end;
  }
  return end;
}
