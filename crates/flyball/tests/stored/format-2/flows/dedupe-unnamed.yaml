steps:
  - read_file: keys.jsonl
  - dedupe: .id
  - write_file: '-'
