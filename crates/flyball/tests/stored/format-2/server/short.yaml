steps:
  - generate: 3
  - write_file: {path: short.jsonl, append: true}
