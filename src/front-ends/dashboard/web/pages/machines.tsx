import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { HUB, type MachineInfo, machineInWords } from '../../../../domain/machine.js';
import { type Reply, run } from '../api.js';
import { Ago, Badge, Empty, fieldsOf, Paragraph, Problem, submitTo, Words } from '../elements.js';
import { useAction, useData, useTitle } from '../hooks.js';

export function Machines(): VNode {
  const { data, error } = useData<MachineInfo[]>('machines', { restMs: 1000 });
  const { busy, error: failure, attempt } = useAction();
  const [ticket, setTicket] = useState<Reply>();
  useTitle('Machines');

  function remove(name: string): void {
    if (confirm(`Cut off ${name}? Its threads end, and its sessions run on there.`))
      void attempt(() => run('fleet', { action: 'remove', name }));
  }

  function askForTicket(form: HTMLFormElement): void {
    setTicket(undefined);
    void attempt(async () => setTicket(await run('fleet', { action: 'ticket', ...fieldsOf(form) })));
  }

  return (
    <main id="main" class="page">
      <div class="heading">
        <h1>Machines</h1>
      </div>
      <Problem text={error ?? failure} />
      {data?.length === 0 && (
        <Empty title="This Hero is no hub">
          <p>
            <Words text="To let other machines join it, set `HERO_FLEET_LISTEN=host:port` and restart it." />
          </p>
        </Empty>
      )}
      {data && data.length > 0 && (
        <>
          <ul class="card entries">
            {data.map((machine) => (
              <li key={machine.name}>
                <div>
                  <p>
                    <Badge tone={machine.online ? 'good' : 'bad'}>
                      {machine.online ? 'online' : 'offline'}
                    </Badge>{' '}
                    <strong>{machine.name}</strong>
                  </p>
                  <p class="muted">
                    <Words text={machineInWords(machine).replace(/^o(n|ff)line · /, '')} />
                    {machine.seenAt && (
                      <>
                        {' '}
                        · seen <Ago at={machine.seenAt} />
                      </>
                    )}
                  </p>
                </div>
                {machine.name !== HUB && (
                  <button type="button" disabled={busy} onClick={() => remove(machine.name)}>
                    Remove
                  </button>
                )}
              </li>
            ))}
          </ul>
          <form class="card start" aria-label="Add a machine" onSubmit={submitTo(askForTicket)}>
            <label>
              A new machine's name
              <input name="name" required placeholder="laptop" autocomplete="off" autocapitalize="off" />
            </label>
            <div class="buttons">
              <button type="submit" class="primary" disabled={busy}>
                Make a ticket
              </button>
            </div>
            <Paragraph text={ticket?.text} />
            {ticket && <pre class="ticket">{ticket.block}</pre>}
          </form>
        </>
      )}
    </main>
  );
}
