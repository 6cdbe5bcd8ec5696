steps:
  - generate: {count: 60, every: 50ms}
  - map: '{n: ., by: $ENV.RELEASE}'
  - write_file: generate/out.jsonl
