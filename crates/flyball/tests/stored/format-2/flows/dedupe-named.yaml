steps:
  - read_file: keys.jsonl
  - {name: unique, dedupe: {key: .id}}
  - write_file: '-'
