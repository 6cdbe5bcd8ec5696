steps:
  - generate: 2
  - workflow: {file: order.yaml, id: 'order-${ . }'}
  - write_file: {path: outputs.jsonl, append: true}
  - read_events: shipped
  - map: .data
  - write_file: {path: shipped.jsonl, append: true}
