# Delivers each event to three partners. Every queue is bounded, so partners behind one source would hold each other up.
# Here each reads for itself, as each would have its own consumer on a broker. `flyball replay` delivers what is missing.
flow: webhooks
params:
  events: examples/orders.jsonl
  billing: http://127.0.0.1:8081/hook
  shipping: http://127.0.0.1:8082/hook
  archive: http://127.0.0.1:8083/hook
  patience: 5s
dead_letter: out/undelivered.jsonl
steps:
  - {name: for-billing, read_file: '${ $params.events }'}
  - name: billing
    call_http: {url: '${ $params.billing }', method: POST, body: '${ . }', headers: {Idempotency-Key: '${ $meta.id }'}}
    concurrency: auto
    retry: {attempts: 8, delay: 100ms, max_delay: '${ $params.patience }'}

  - {name: for-shipping, read_file: '${ $params.events }'}
  - name: shipping
    call_http: {url: '${ $params.shipping }', method: POST, body: '${ . }', headers: {Idempotency-Key: '${ $meta.id }'}}
    concurrency: auto
    retry: {attempts: 8, delay: 100ms, max_delay: '${ $params.patience }'}

  - {name: for-archive, read_file: '${ $params.events }'}
  - name: archive
    call_http: {url: '${ $params.archive }', method: POST, body: '${ . }', headers: {Idempotency-Key: '${ $meta.id }'}}
    concurrency: auto
    retry: {attempts: 8, delay: 100ms, max_delay: '${ $params.patience }'}
