import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Finding } from '../../../../domain/errors.js';
import { count } from '../../../../domain/text.js';
import { api } from '../api.js';
import { Badge, Empty, FINDING_TONES, Paragraph, Problem, Words } from '../elements.js';
import { useAction, useTitle } from '../hooks.js';

const LEVELS = ['problem', 'warning', 'ok'] as const;

export function Doctor(): VNode {
  const [findings, setFindings] = useState<Finding[]>();
  const { busy, error, attempt } = useAction();
  const check = (): void => void attempt(async () => setFindings(await api<Finding[]>('doctor')));
  useEffect(check, []);
  useTitle('Doctor');

  const at = (level: Finding['level']): Finding[] =>
    findings?.filter((finding) => finding.level === level) ?? [];
  return (
    <main id="main" class="page">
      <div class="heading">
        <div>
          <h1>Doctor</h1>
          <p class="muted" role="status">
            {findings
              ? `${count(findings.length, 'check')}: ${count(at('problem').length, 'problem')}, ${count(at('warning').length, 'warning')}.`
              : 'The machine, the daemon and its connections.'}
          </p>
        </div>
        <button type="button" disabled={busy} onClick={check}>
          Check again
        </button>
      </div>
      <Problem text={error} />
      {!findings && busy && <Empty title="Checking…" />}
      {findings && (
        <ul class="card findings">
          {LEVELS.flatMap(at).map((finding, index) => (
            <li key={index}>
              <Badge tone={FINDING_TONES[finding.level]}>{finding.level}</Badge>
              <strong>{finding.subject}</strong>
              <div>
                <Paragraph class="muted" text={finding.detail} />
                {finding.level !== 'ok' && (
                  <p>
                    <strong>Fix:</strong> <Words text={finding.fix} />
                  </p>
                )}
              </div>
            </li>
          ))}
        </ul>
      )}
    </main>
  );
}
