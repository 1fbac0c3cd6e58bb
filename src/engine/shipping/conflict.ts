import type { Reply } from '../../api/engine.js';
import { listedFew } from '../../domain/text.js';
import { conclude, type FeatureContext, type ProposalKind, propose } from '../commands/proposals.js';

interface Conflict {
  /** The branch to merge into the session's own. */
  other: string;
  /** The tool that the agent calls afterwards. */
  next: 'request_merge' | 'request_push';
}

/** For a merge that has changed nothing. An agent is offered the work, and a shell's user is told how. */
export function offerConflict(context: FeatureContext, conflict: Conflict, paths: string[] = []): Reply {
  const where = paths.length > 0 ? ` in ${listedFew(paths)}` : '';
  const text = `Nothing was merged: this branch conflicts with \`${conflict.other}\`${where}.`;
  if (context.session.inputKind === 'prose')
    return propose(
      context,
      handingOver,
      { title: 'Resolve the conflict', text, choices: ['Hand to the agent'] },
      conflict,
    );
  const then = conflict.next === 'request_push' ? '`!push`' : '`!merge` again';
  return {
    text: `${text} Run \`git merge ${conflict.other}\` here, resolve it and commit. Then ${then}.`,
    data: { conflicts: paths },
  };
}

export const handingOver: ProposalKind<Conflict> = {
  name: 'conflict',
  async act(context, { other, next }) {
    const { store, sessions, session, cause, requestId } = context;
    const text = `Your branch conflicts with \`${other}\`. Merge that into your branch, resolve the conflicts, and commit. Then call \`${next}\`.`;
    store.transaction(() => {
      conclude(context, 'warning', 'Nothing is merged until the conflict is resolved.');
      sessions.send(session.id, {
        text,
        summary: `Asked the agent to merge ${other}.`,
        cause: { actor: cause.actor, traceId: `${session.id}:${requestId}` },
      });
    });
  },
};
