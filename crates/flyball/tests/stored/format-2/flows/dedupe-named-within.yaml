steps:
  - read_file: keys.jsonl
  - {name: unique, dedupe: {key: .id, within: 36500d}}
  - write_file: '-'
