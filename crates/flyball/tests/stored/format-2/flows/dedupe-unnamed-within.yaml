steps:
  - read_file: keys.jsonl
  - dedupe: {key: .id, within: 36500d}
  - write_file: '-'
