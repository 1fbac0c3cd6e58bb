import { find } from 'node-emoji';

/** Emoji that Slack names otherwise than node-emoji does, or that node-emoji lacks. The first name is the one Slack sends. */
const SLACK_NAMES = {
  '👍': ['+1', 'thumbsup'],
  '👎': ['-1', 'thumbsdown'],
  '🤔': ['thinking_face'],
  '🤖': ['robot_face'],
  '🤗': ['hugging_face'],
  '🤣': ['rolling_on_the_floor_laughing'],
  '🙄': ['face_with_rolling_eyes'],
  '⏸️': ['double_vertical_bar'],
  '⏹️': ['black_square_for_stop'],
  '🛑': ['octagonal_sign'],
  '🟢': ['large_green_circle'],
  '🟡': ['large_yellow_circle'],
  '🟠': ['large_orange_circle'],
};

/** Looks up an emoji by its character or by a name that Slack knows. */
export function findEmoji(wanted) {
  const renamed = Object.entries(SLACK_NAMES).find(([emoji, names]) => [emoji, ...names].includes(wanted));
  if (renamed) return { emoji: renamed[0], key: renamed[1][0] };
  const found = find(wanted);
  if (!found || !SLACK_NAMES[found.emoji]) return found;
  return found.key === wanted ? undefined : findEmoji(found.emoji);
}
