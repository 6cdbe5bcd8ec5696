steps:
  - read_file: keys.jsonl
  - dedupe: {key: .id, within: 1h}
  - write_file: '-'
