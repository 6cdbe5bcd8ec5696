# Delivers each event to three partners. Each partner has a source of its own, like a consumer on a broker, because with
# one shared source the slowest partner would hold up the others. `flyball replay` delivers the events that have failed.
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
